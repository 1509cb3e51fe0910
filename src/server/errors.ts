import { hasCode, TSManusError } from "../core/errors.js";
import type { Decision } from "../core/requests.js";

const STATUSES = {
  invalid_input: 400,
  unknown_agent: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  session_busy: 409,
  idempotency_conflict: 409,
  not_resumable: 409,
  run_finished: 409,
  request_closed: 409,
  request_changed: 409,
  body_too_large: 413,
  input_too_large: 413,
  too_many_runs: 429,
  too_many_streams: 429,
  internal_error: 500,
  not_supported: 501,
  runtime_closed: 503,
  store_error: 503,
} as const;

type Code = keyof typeof STATUSES;

const RETRY_AFTER_SECONDS = "2";

/** An error whose message is meant for the client. */
export class HttpError extends Error {
  readonly code: Code;
  /** The part of the request that is wrong. */
  readonly field: string | undefined;

  /** With `request_closed`: the answer that came first. */
  decision: Decision | undefined;

  constructor(code: Code, message: string, field?: string) {
    super(message);
    this.code = code;
    this.field = field;
  }

  get status(): number {
    return STATUSES[this.code];
  }

  /** The fault is the server's, so its cause belongs in the log. */
  get isFault(): boolean {
    return this.code === "internal_error" || this.code === "store_error";
  }

  toResponse(): Response {
    const { code, message, field, decision, status } = this;
    const headers = new Headers();
    if (status === 401) headers.set("www-authenticate", "Bearer");
    if (status === 429 || status === 503) headers.set("retry-after", RETRY_AFTER_SECONDS);
    return Response.json({ code, message, field, decision }, { status, headers });
  }
}

export function shuttingDown(): HttpError {
  return new HttpError("runtime_closed", "The server is shutting down. Try again.");
}

/** For signals, schedules, notices and decisions, which a user's own store may be unable to keep. */
export function needingJobs<Result>(work: Promise<Result>): Promise<Result> {
  return work.catch((error) => {
    throw hasCode(error, "invalid_config") ? new HttpError("not_supported", error.message) : error;
  });
}

/** A fault's own message may name paths and hosts, so the client gets a general one. */
export function httpErrorOf(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof TSManusError && error.code in STATUSES) {
    if (error.code === "runtime_closed") return shuttingDown();
    if (error.code === "store_error") return new HttpError(error.code, "The store cannot be reached. Try again.");
    return Object.assign(new HttpError(error.code as Code, error.message), { decision: error.decision });
  }
  return new HttpError("internal_error", "The server failed. Its log has the cause.");
}
