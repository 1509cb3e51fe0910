import type { RunFinished } from "./entries.js";
import { messageOf, type Refusal } from "./errors.js";
import type { FailureReason } from "./result.js";
import type { RunState } from "./state.js";
import { addUsage, NO_USAGE, type Usage } from "./usage.js";

/** What a model call had produced and spent when it ended without a reply. */
export interface PartialWork {
  readonly text: string;
  readonly usage: Usage;
}

export const NO_PARTIAL_WORK: PartialWork = { text: "", usage: NO_USAGE };

/** Ends a run as `failed`. */
export class RunFailure extends Error {
  readonly reason: FailureReason;
  readonly code: string;
  readonly refusal: Refusal | undefined;

  constructor(reason: FailureReason, message: string, code: string = reason, refusal?: Refusal) {
    super(message);
    this.reason = reason;
    this.code = code;
    this.refusal = refusal;
  }
}

export function asFailure(cause: unknown): RunFailure {
  return cause instanceof RunFailure ? cause : new RunFailure("internal_error", messageOf(cause));
}

export function overBudget(tokenBudget: number): RunFailure {
  return new RunFailure(
    "token_budget",
    `The run used its budget of ${tokenBudget} tokens. Resume it with a higher tokenBudget.`,
  );
}

export function finishedEntry({ usage, degraded }: RunState, status: RunFinished["status"], text: string): RunFinished {
  return { type: "run.finished", status, text, usage, ...(degraded && { degraded }) };
}

export function finishedEarly(run: RunState, status: "failed" | "cancelled", partial: PartialWork): RunFinished {
  return {
    ...finishedEntry(run, status, partial.text || run.text),
    usage: addUsage(run.usage, partial.usage),
  };
}

export function failedEntry(
  run: RunState,
  { reason, code, message, refusal }: RunFailure,
  partial: PartialWork = NO_PARTIAL_WORK,
): RunFinished {
  const refused = refusal !== undefined && refusal !== "unexplained";
  return { ...finishedEarly(run, "failed", partial), reason, error: { code, message }, ...(refused && { refused }) };
}
