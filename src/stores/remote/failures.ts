import { messageOf, TSManusError } from "../../core/errors.js";

/**
 * - `contention`: nothing was written, and the same may pass at once.
 * - `refusal`: nothing was written, and the same will fail again.
 * - `outage`: a write may have landed. The same may pass later, on another connection.
 */
export type FailureKind = "contention" | "refusal" | "outage";

const KINDS = new WeakMap<object, FailureKind>();

/** The driver's error is not kept as the cause, since it can hold the password or the text that was sent. */
export function failure(name: string, kind: FailureKind, error: unknown): TSManusError {
  if (error instanceof TSManusError) return error;
  const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error).replace(/\.$/, "");
  const cause = Object.assign(new Error(reason), { code: (error as { code?: unknown } | undefined)?.code });
  const message = `${name} ${kind === "refusal" ? "refused" : "is failing"}: ${reason}.`;
  const made = new TSManusError("store_error", message, { cause, retryable: kind !== "refusal" });
  KINDS.set(made, kind);
  return made;
}

/** Absent for an error that did not come from `failure`. */
export function kindOf(error: unknown): FailureKind | undefined {
  return KINDS.get(error as object);
}

export function checkFormat(name: string, found: number, known: number): void {
  if (found <= known) return;
  const message = `${name} has format ${found}, and this release reads up to ${known}`;
  throw new TSManusError("store_format", `${message}. Upgrade tsmanus; nothing was changed.`);
}
