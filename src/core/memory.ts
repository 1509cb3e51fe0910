import type { RunInfo } from "./identity.js";
import type { Tool } from "./tool.js";

/** `user`: only its owner's runs recall it. `tenant`: every run in the tenant does. */
export type Visibility = "user" | "tenant";

/** A fact that the host gives to `start`. */
export interface InitialMemory {
  readonly text: string;
  /** Defaults to `user`. */
  readonly visibility?: Visibility;
  /** From 0 to 1. Defaults to 1. */
  readonly confidence?: number;
}

/** A lasting fact. */
export interface Memory extends Required<InitialMemory> {
  readonly id: string;
  readonly at: number;
  readonly tenant: string;
  readonly owner: string;
  /** Where it came from. `callId` is absent for a memory that came with the request. */
  readonly source: { readonly sessionId: string; readonly runId: string; readonly callId?: string };
  /** The id of the memory whose place this one took. */
  readonly replaces?: string;
}

/** A tenant's memories, narrowed by each further field. */
export interface MemoryScope {
  readonly tenant: string;
  readonly owner?: string;
  /** Those that came from this session. */
  readonly sessionId?: string;
}

/** What the runtime needs from long-term memory. */
export interface AgentMemory {
  /** Added to the agent's own. */
  readonly tools: readonly Tool[];
  /**
   * Called before a run's first step, and again if a crash comes before its answer is stored. It keeps `initial`,
   * and returns what the model should know, marked as data; or nothing.
   */
  brief(
    run: RunInfo,
    input: string,
    initial: readonly InitialMemory[],
    signal: AbortSignal,
  ): Promise<string | undefined>;
  list(scope: MemoryScope): AsyncIterable<Memory>;
  /** Resolves to the number of memories erased. */
  erase(scope: MemoryScope): Promise<number>;
  close(): Promise<void>;
}
