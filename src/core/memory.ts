import { TSManusError } from "./errors.js";
import type { RunInfo } from "./identity.js";
import { isRecord } from "./json.js";
import type { Store } from "./store.js";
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
  /** In all tenants, erases the memories made at this time or earlier. Resolves to their number. */
  prune(until: number): Promise<number>;
  /** Called as a runtime is made. Gives the memory that the runtime uses, or throws if it cannot work with this store. */
  forStore?(store: Store): AgentMemory;
  close(): Promise<void>;
}

export const MAX_MEMORY_CHARS = 2_000;
const MAX_INITIAL_MEMORIES = 200;

/** Throws `invalid_input` unless all of them can be stored. */
export function checkInitialMemories(memories: readonly InitialMemory[]): void {
  if (!Array.isArray(memories) || memories.length > MAX_INITIAL_MEMORIES) {
    throw new TSManusError("invalid_input", `memories must be a list of at most ${MAX_INITIAL_MEMORIES}.`);
  }
  for (const [index, memory] of memories.entries()) {
    const problem = findProblem(memory);
    if (problem) throw new TSManusError("invalid_input", `memories[${index}] ${problem}.`);
  }
}

function findProblem(memory: unknown): string | undefined {
  if (!isRecord(memory)) return "must be { text, visibility?, confidence? }";
  const { text, visibility = "user", confidence = 1, ...rest } = memory;
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) return `has ${JSON.stringify(unknown)}, but takes only text, visibility and confidence`;
  if (typeof text !== "string" || !text.trim() || text.trim().length > MAX_MEMORY_CHARS) {
    return `needs a text of 1 to ${MAX_MEMORY_CHARS} characters`;
  }
  if (visibility !== "user" && visibility !== "tenant") return 'needs a visibility of "user" or "tenant"';
  if (typeof confidence !== "number" || !(confidence >= 0 && confidence <= 1)) return "needs a confidence from 0 to 1";
  return undefined;
}
