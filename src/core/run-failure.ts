import type { RunFinished } from "./entries.js";
import type { Refusal } from "./errors.js";
import type { FailureReason } from "./result.js";
import type { RunState } from "./state.js";
import { addUsage, NO_USAGE, type Usage } from "./usage.js";

/** What a model call had produced and spent when it ended without a reply. */
export interface Unfinished {
  readonly text: string;
  readonly usage: Usage;
}

export const NOTHING_UNFINISHED: Unfinished = { text: "", usage: NO_USAGE };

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

export function overBudget(tokenBudget: number): RunFailure {
  return new RunFailure(
    "token_budget",
    `The run used its budget of ${tokenBudget} tokens. Resume it with a higher tokenBudget.`,
  );
}

export function finishedEntry({ usage, degraded }: RunState, status: RunFinished["status"], text: string): RunFinished {
  return { type: "run.finished", status, text, usage, ...(degraded && { degraded }) };
}

export function finishedEarly(run: RunState, status: "failed" | "cancelled", unfinished: Unfinished): RunFinished {
  return {
    ...finishedEntry(run, status, unfinished.text || run.text),
    usage: addUsage(run.usage, unfinished.usage),
  };
}

export function failedEntry(
  run: RunState,
  { reason, code, message, refusal }: RunFailure,
  unfinished: Unfinished = NOTHING_UNFINISHED,
): RunFinished {
  const refused = refusal !== undefined && refusal !== "unexplained";
  return { ...finishedEarly(run, "failed", unfinished), reason, error: { code, message }, ...(refused && { refused }) };
}

/** The model itself failed, after its retries, and not an extension around it. */
export class ModelFailure extends RunFailure {
  readonly status: number | undefined;

  constructor(message: string, code: string, status: number | undefined, refusal?: Refusal) {
    super("model_error", message, code, refusal);
    this.status = status;
  }
}
