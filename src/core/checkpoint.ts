import { TSManusError } from "./errors.js";
import type { RunState, SessionState, Versioned } from "./state.js";

/**
 * The whole state between two steps, so that a long session opens from here. A change to the shape of the
 * state, other than a new optional field, needs a new version, and `restore` must go on reading the old ones.
 */
export interface Checkpoint {
  readonly version: 1;
  readonly state: Omit<SessionState, "memory" | "run" | "flow"> & {
    readonly memory: readonly (readonly [string, Versioned])[];
    readonly run: RunState;
  };
}

export function checkpointOf(state: SessionState & { readonly run: RunState }): Checkpoint {
  return { version: 1, state: { ...state, inbox: [...state.inbox], memory: [...state.memory], run: { ...state.run } } };
}

/** In place, since the loop holds on to the state and its run. */
export function restore(state: SessionState, checkpoint: Checkpoint): void {
  if (checkpoint.version !== 1) {
    const found = `This session has a checkpoint of version ${checkpoint.version}`;
    throw new TSManusError("store_format", `${found}, which this release cannot read. Upgrade tsmanus.`);
  }
  const { memory, run, messages, inbox, ...rest } = checkpoint.state;
  Object.assign(state, rest, { messages: [...messages], inbox: [...inbox], run: Object.assign(state.run ?? {}, run) });
  state.memory.clear();
  for (const [key, versioned] of memory) state.memory.set(key, versioned);
}
