import { MAX_TIMER_MS, type Settings } from "./settings.js";

/** The pause after this many failures in a row. It is spread out, so that clients do not all come back at once. */
export function backoffMs({ delayMs, maxDelayMs }: Settings, failures: number, retryAfterMs = 0): number {
  const longest = Math.min(delayMs * 2 ** (failures - 1), maxDelayMs);
  return Math.max(retryAfterMs, longest * (1 - Math.random() / 2));
}

/** `signal` ends it early. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(end, signal?.aborted ? 0 : Math.min(ms, MAX_TIMER_MS));
    signal?.addEventListener("abort", end);
    function end(): void {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    }
  });
}
