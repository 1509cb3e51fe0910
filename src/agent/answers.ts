import type { EntryBody, RunNoted } from "../core/entries.js";
import type { FailureReason } from "../core/result.js";
import { failedEntry, RunFailure } from "../core/run-failure.js";
import type { AgentRun, ProposedEnding } from "./feature.js";

export const MAX_REJECTIONS = 3;

/** The model gave its answer as text, and not through a tool. */
export function isPlainReply({ state }: AgentRun): boolean {
  return state.messages.at(-1)?.role === "assistant";
}

/** Fails the run, and keeps the answer as its text. */
export function failAnswer({ context, entry }: ProposedEnding, reason: FailureReason, message: string): EntryBody {
  return { ...failedEntry(context.run, new RunFailure(reason, message)), text: entry.text };
}

/** Sends the answer back to the model with `note`. After too many rejections it fails the run with `message`. */
export function rejectAnswer(ending: ProposedEnding, note: Omit<RunNoted, "type">, message: string): EntryBody {
  return ending.context.run.rejections < MAX_REJECTIONS
    ? { type: "run.noted", ...note }
    : failAnswer(ending, "invalid_output", message);
}
