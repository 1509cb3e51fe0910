import { inspect } from "node:util";
import type { Decision } from "./requests.js";

/** Later releases may add codes. */
export type ErrorCode =
  | "invalid_config"
  | "invalid_input"
  | "input_too_large"
  | "missing_dependency"
  | "not_found"
  | "forbidden"
  | "unknown_agent"
  | "session_busy"
  | "idempotency_conflict"
  | "not_resumable"
  | "run_finished"
  | "request_closed"
  | "request_changed"
  | "runtime_closed"
  | "store_error"
  | "store_format"
  | "model_error"
  | "context_overflow"
  | "step_failed"
  | "mcp_error"
  | "promise_broken";

/**
 * What a provider refused: `text` or an `image` of the prompt, the `reply` that the prompt led to, or the request,
 * for a reason that is `unexplained`.
 */
export type Refusal = "text" | "image" | "reply" | "unexplained";

export interface ErrorOptions {
  cause?: unknown;
  /** The same request may succeed later. */
  retryable?: boolean;
  /** How long the other side asked us to wait. */
  retryAfterMs?: number;
  /** The HTTP status that a provider answered with. */
  status?: number;
  /** Set by a model, so that the runtime can leave the refused content out of later prompts. */
  refusal?: Refusal;
  /** With `request_closed`: the answer that came first. */
  decision?: Decision;
}

/** The one class that the library throws. Match on `code`; `message` says what to do. */
export class TSManusError extends Error {
  override readonly name = "TSManusError";
  readonly code: ErrorCode;
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  readonly status: number | undefined;
  readonly refusal: Refusal | undefined;
  readonly decision: Decision | undefined;

  constructor(code: ErrorCode, message: string, options: ErrorOptions = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.retryable = options.retryable ?? false;
    this.retryAfterMs = options.retryAfterMs;
    this.status = options.status;
    this.refusal = options.refusal;
    this.decision = options.decision;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is TSManusError {
  return error instanceof TSManusError && error.code === code;
}

/** The text of anything that can be thrown. */
export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  return typeof error === "string" ? error : inspect(error, { breakLength: Number.POSITIVE_INFINITY });
}
