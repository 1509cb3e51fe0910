import type { EntryBody } from "./entries.js";
import type { RunInfo } from "./identity.js";
import type { JobChange } from "./jobs.js";
import type { SessionState } from "./state.js";
import type { ClaimChange, RunRecord } from "./store.js";

/** What one decision adds to a journal, all or nothing. */
export interface Write {
  readonly entries: readonly EntryBody[];
  readonly flush?: boolean;
  readonly claims?: readonly ClaimChange[];
  readonly jobs?: readonly JobChange[];
  /** The new record of a run that is no longer the session's latest, and so cannot be derived from the state. */
  readonly record?: RunRecord;
  /** Who that run belongs to, for the listeners of its events. */
  readonly info?: RunInfo;
}

/** Looks at the state and says what to write. It runs again whenever another writer got there first. */
export type Decide = (state: SessionState) => Write | undefined | Promise<Write | undefined>;

/** A claim with no condition, which is stored in the same write as a staged entry. */
export interface StagedClaim {
  readonly claim: ClaimChange;
  onStored(): void;
}
