import { untilAborted } from "../../core/abort.js";
import { systemClock } from "../../core/clock.js";

/** How long a failure stands, so that each call does not wait for it again. */
const FAILURE_STANDS_MS = 60_000;

interface Attempt {
  readonly done: Promise<void>;
  readonly controller: AbortController;
  waiters: number;
  failedAt?: number;
}

/** Work that many calls may wait for at once. It stops when the last of them is aborted. */
export class SharedWork {
  readonly #work: (signal: AbortSignal) => Promise<void>;
  #attempt: Attempt | undefined;

  constructor(work: (signal: AbortSignal) => Promise<void>) {
    this.#work = work;
  }

  /** Whether the last attempt failed so recently that `wait` would fail with its error. */
  get hasFailed(): boolean {
    return systemClock.monotonic() - (this.#attempt?.failedAt ?? -Infinity) < FAILURE_STANDS_MS;
  }

  async wait(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const earlier = this.#attempt;
    const attempt = earlier && (this.hasFailed || earlier.waiters > 0) ? earlier : this.#start();
    attempt.waiters++;
    try {
      await untilAborted(attempt.done, signal);
    } finally {
      if (--attempt.waiters === 0) attempt.controller.abort();
    }
  }

  #start(): Attempt {
    const controller = new AbortController();
    const done = this.#work(controller.signal).catch((error: unknown) => {
      if (!controller.signal.aborted) attempt.failedAt = systemClock.monotonic();
      throw error;
    });
    const attempt: Attempt = { done, controller, waiters: 0 };
    this.#attempt = attempt;
    return attempt;
  }
}
