import type { Agent, Limits } from "../agent.js";
import type { RunInfo } from "../identity.js";
import type { Json } from "../json.js";
import type { Message } from "../messages.js";
import type { FailureReason, RunError } from "../result.js";
import type { Store } from "../store.js";
import type { Child } from "./children.js";
import type { ChildStarted, TeamEntry } from "./entries.js";
import type { PlanState, Round } from "./plan.js";

/** A run as it stood at one moment. None of it changes afterwards. */
export interface Scene {
  readonly info: RunInfo;
  /** The session's earlier requests and answers. */
  readonly history: readonly Message[];
  /** This run's input, then whatever has been said to it since. */
  readonly said: readonly Message[];
  /** The session's previous run, if it did not complete. */
  readonly follows?: string;
  /** Those given to `start` and `resume`. */
  readonly limits: Limits;
  readonly plan?: PlanState;
  readonly round: Round;
  readonly children: readonly Child[];
  readonly store: Store;
  readonly signal: AbortSignal;
}

export interface Finale {
  readonly text: string;
  readonly output?: Json;
  readonly files?: readonly string[];
  readonly failure?: RunError & { readonly reason: FailureReason };
}

/** Stored in one write. With no entries and no finale, nothing can be done until a child has advanced. */
export interface Move {
  readonly entries: readonly (ChildStarted | TeamEntry)[];
  readonly finale?: Finale;
}

/** The port for an agent whose runs take no steps of their own, and do all their work through child runs. */
export interface Conductor {
  readonly members: readonly Agent[];
  /** It keeps nothing between calls: after a crash it is asked again, with the same scene. */
  next(scene: Scene): Promise<Move>;
}
