import type { Clock } from "./clock.js";

const MAX_KEYS = 10_000;

export interface BreakerSettings {
  readonly failures?: number;
  readonly pauseMs?: number;
}

export const DEFAULT_BREAKER = { failures: 5, pauseMs: 30_000 } as const;

/** Counts the failures in a row of each key. Beyond 10,000 failing keys it forgets the oldest. */
export class CircuitBreaker<Key> {
  /** `at` is the time of the last failure, or of the last trial. */
  readonly #streaks = new Map<Key, { readonly failures: number; at: number }>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** After the pause one call gets through as a trial. The others wait for its success, or for another pause. */
  isOpen(key: Key, settings: BreakerSettings = {}): boolean {
    const streak = this.#streaks.get(key);
    if (!streak || streak.failures < (settings.failures ?? DEFAULT_BREAKER.failures)) return false;
    const now = this.#clock.monotonic();
    if (now < streak.at + (settings.pauseMs ?? DEFAULT_BREAKER.pauseMs)) return true;
    streak.at = now;
    return false;
  }

  succeeded(key: Key): void {
    this.#streaks.delete(key);
  }

  failed(key: Key): void {
    const streaks = this.#streaks;
    streaks.set(key, { failures: (streaks.get(key)?.failures ?? 0) + 1, at: this.#clock.monotonic() });
    if (streaks.size > MAX_KEYS) streaks.delete(streaks.keys().next().value as Key);
  }
}
