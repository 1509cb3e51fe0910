import type { ToolLate, ToolStarted } from "../core/entries.js";
import type { Middleware, ToolInvocation, ToolOutcome } from "../core/extension.js";
import type { RunInfo } from "../core/identity.js";
import type { Policy } from "../core/policy.js";
import type { RunState, SessionState } from "../core/state.js";
import type { Store } from "../core/store.js";
import type { RunScope, Services } from "../core/tool.js";
import type { Decide } from "../core/write.js";
import type { Guard } from "./execution.js";
import type { Toolbox } from "./toolbox.js";

export type LateResult = Pick<ToolLate, "status" | "output" | "afterOutage">;

/** What all calls of one agent share. */
export interface CallSettings {
  readonly toolbox: Toolbox;
  readonly policy: Policy;
  readonly services: Services;
  readonly middleware: readonly Middleware<ToolInvocation, ToolOutcome>[];
  readonly guards: readonly Guard[];
  readonly parallel: boolean;
  /** No tool's `confirmation` is asked, as in a replay, which has no workspace. */
  readonly ignoresConcerns?: true;
}

/** What the call pipeline needs from the run that it serves. */
export interface CallHost {
  readonly calls: CallSettings;
  readonly info: RunInfo;
  readonly state: SessionState;
  readonly run: RunState;
  readonly store: Store;
  readonly scope: RunScope;
  /** Aborts when this process stops driving the run. */
  readonly signal: AbortSignal;
  /** Throws `Halt` unless this process still owns the run. */
  commit(decide: Decide): Promise<void>;
  /** Throws `Halt` if nothing new may start, as when the runtime is closing. */
  checkMayStart(): void;
  /** Resolves when the condition holds, or when no child run is under way. Throws `Halt` if the run must stop. */
  untilChildren(condition: () => boolean): Promise<void>;
  /** Records a result that can no longer be the call's own. It works without ownership. */
  reportLate(started: ToolStarted, late: LateResult): void;
}
