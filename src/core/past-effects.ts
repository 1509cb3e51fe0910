import type { Effect } from "./tool.js";

/** A call that changed something, or may have. */
export interface PastEffect {
  readonly tool: string;
  readonly effect: Effect;
  /** The input that it ran with, as JSON. A long one is clipped. */
  readonly input: string;
  /** Hashes of the tool and that input, then of each input that it had before an approver's edit. */
  readonly keys: readonly string[];
  /** Absent where the outcome is not known. */
  readonly output?: string;
}

/** An `external` call of a turn that an edit or a fork has left out. A run that makes it again gets its result. */
export interface DroppedCall extends PastEffect {
  /** For how many more runs that holds. */
  readonly runsLeft: number;
  /** The latest run has made it again, and so knows of it. */
  readonly isMet?: true;
}

/** Long enough for "Shall I order?" and "Yes", and for a failed try. Later, the same call is taken to be meant. */
export const GUARDED_RUNS = 5;

/** Those that hold for the session's next run. */
export function stillDropped(calls: readonly DroppedCall[] = []): DroppedCall[] {
  return calls.flatMap((call) => (call.isMet || call.runsLeft <= 1 ? [] : { ...call, runsLeft: call.runsLeft - 1 }));
}
