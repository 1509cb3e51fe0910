import { timerMs } from "../core/clock.js";
import { TSManusError } from "../core/errors.js";

/** The runtime's limit on a call lies this far beyond the tool's own, which explains itself and is not retried. */
export const MARGIN_MS = 10_000;

/** Gives `work` a signal that also aborts after `ms`. A failure from then on is `invalid_input`, with the message. */
export async function withDeadline<Result>(
  { ms, message, signal }: { readonly ms: number; readonly message: string; readonly signal: AbortSignal },
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), timerMs(ms));
  try {
    return await work(AbortSignal.any([signal, deadline.signal]));
  } catch (error) {
    signal.throwIfAborted();
    throw deadline.signal.aborted ? new TSManusError("invalid_input", message) : error;
  } finally {
    clearTimeout(timer);
  }
}
