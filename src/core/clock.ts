/** The time as a runtime reads it, in milliseconds. */
export interface Clock {
  /** The wall clock, for instants that are stored or shown. It can step either way, so it measures no duration. */
  now(): number;
  /** For durations within this process. It never steps. */
  monotonic(): number;
  /** Calls `fire` once, after `ms`, and keeps no process alive. Returns a function that cancels the timer. */
  setTimer(ms: number, fire: () => unknown): () => void;
}

/** Node fires a timer at once if it is longer than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function timerMs(ms: number): number {
  return Math.min(ms, LONGEST_TIMER_MS);
}

export const systemClock: Clock & {
  /** For durations that the processes of one machine compare. It never steps, but it starts again at each boot. */
  sinceBoot(): number;
} = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sinceBoot: () => Number(process.hrtime.bigint() / 1_000_000n),
  setTimer(ms: number, fire: () => unknown): () => void {
    const timer = setTimeout(fire, timerMs(ms)).unref();
    // Node keeps a list for each length of timer, and frees it early only if its last timer was referenced.
    return () => clearTimeout(timer.ref());
  },
};

/** Resolves after `ms` on `clock`. On abort it rejects with the signal's reason. */
export function sleepOn(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const onAbort = (): void => {
      cancel();
      reject(signal.reason);
    };
    const cancel = clock.setTimer(ms, () => resolve(signal.removeEventListener("abort", onAbort)));
    signal.addEventListener("abort", onAbort, { once: true });
  });
}

/** A signal that aborts with `signal`, or after `ms` on `clock` as `AbortSignal.timeout` does. */
export function withTimeout(clock: Clock, ms: number, signal: AbortSignal): AbortSignal {
  const timeout = new AbortController();
  clock.setTimer(ms, () => timeout.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError")));
  return AbortSignal.any([signal, timeout.signal]);
}
