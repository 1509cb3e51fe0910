import type { LiveEvent } from "../../core/events.js";

export interface LiveUpdate {
  readonly event: LiveEvent;
  /** The last entry that was stored before it. */
  readonly after: number;
  /** Where a delta of the run's own text or reasoning begins in its reply. */
  readonly offset?: number;
  /** Sent again on request, so the reader may have some of it. */
  readonly isRepeat?: true;
}

/** A number says that the run's journal has reached this `seq`. */
export type RunUpdate = number | LiveUpdate;

/** A message on a run's topic. */
export interface RunMessage {
  /** The runtime that sent it. */
  readonly from: string;
  readonly updates: readonly RunUpdate[];
}

export const topics = {
  /** Each message is a `RunMessage`. */
  run: (runId: string): string => `run ${runId}`,
  /** Any message, when the run has finished or parked. */
  stop: (runId: string): string => `stop ${runId}`,
  /** The id of a run whose reply so far is wanted again. */
  owner: (owner: string): string => `owner ${owner}`,
};
