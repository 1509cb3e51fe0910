import type { Clock } from "../core/clock.js";
import type { UndeliveredNotice } from "../core/notices.js";
import type { StoredRun } from "../core/store.js";
import { detached } from "./detach.js";

export const SWEEP_INTERVAL_MS = 1_000;
const BACKLOG_INTERVAL_MS = 50;
/** A long backlog makes sweeps rarer, so that searching it takes at most a fifth of the time. */
const REST_PER_SEARCH = 4;
const LONGEST_REST_MS = 10_000;

export interface Skipped {
  readonly runId: string;
  readonly reason: string;
}

/** A run for which it does not call `take` stays as it is, until a later sweep. */
export type Admit = (root: StoredRun, take: () => Promise<boolean>) => Promise<unknown>;

/** How a host, such as the server, takes part in sweeps. */
export interface SweepHooks {
  readonly intervalMs?: number;
  readonly admit?: Admit;
  /** Told after each sweep of the runs that this runtime cannot take. */
  readonly onSkipped?: (skipped: readonly Skipped[]) => void;
  readonly onError?: (error: unknown) => void;
  readonly onNoticeGivenUp?: (notice: UndeliveredNotice) => void;
}

export interface SweepReport {
  /** When the store's next work falls due, by the wall clock. `Infinity` if none is known. */
  readonly nextAt: number;
  readonly hasBacklog: boolean;
  readonly searchMs: number;
}

/**
 * The one loop that looks in the store for work that is due. It holds one timer, however much is waiting. Sweeps never
 * overlap, and it keeps no process alive.
 */
export class Scheduler {
  hooks: SweepHooks = {};
  readonly #clock: Clock;
  readonly #sweep: (hooks: SweepHooks) => Promise<SweepReport>;
  #isOn = false;
  #cancelTimer: (() => void) | undefined;
  /** These three are by the monotonic clock. */
  #firesAt = Number.POSITIVE_INFINITY;
  #restsUntil = Number.NEGATIVE_INFINITY;
  #wantedAt = Number.POSITIVE_INFINITY;
  #sweeping: Promise<void> | undefined;

  constructor(clock: Clock, sweep: (hooks: SweepHooks) => Promise<SweepReport>) {
    this.#clock = clock;
    this.#sweep = sweep;
  }

  start(delayMs: number = 0): void {
    this.#isOn = true;
    this.#sweepIn(delayMs);
  }

  stop(): void {
    this.#isOn = false;
    this.#cancelTimer?.();
  }

  /** For work that this process has stored. That of others is found by the next sweep. */
  wakeAt(time: number): void {
    this.#sweepIn(time - this.#clock.now());
  }

  /** Resolves when no sweep is under way. */
  async idle(): Promise<void> {
    await this.#sweeping;
  }

  /** Brings the next sweep forward, and never puts it off. */
  #sweepIn(ms: number): void {
    const now = this.#clock.monotonic();
    const at = Math.max(now + ms, now, this.#restsUntil);
    if (this.#sweeping) this.#wantedAt = Math.min(this.#wantedAt, at);
    if (!this.#isOn || this.#sweeping || at >= this.#firesAt) return;
    this.#cancelTimer?.();
    this.#firesAt = at;
    this.#cancelTimer = detached(() => this.#clock.setTimer(at - now, () => this.#fire()));
  }

  async #fire(): Promise<void> {
    const { hooks } = this;
    const clock = this.#clock;
    this.#firesAt = this.#wantedAt = Number.POSITIVE_INFINITY;
    let report: SweepReport | undefined;
    this.#sweeping = Promise.resolve(hooks)
      .then(this.#sweep)
      .then(
        (given) => {
          report = given;
        },
        (error) => void (this.#isOn && hooks.onError?.(error)),
      );
    await this.#sweeping;
    this.#sweeping = undefined;
    const { nextAt = Number.POSITIVE_INFINITY, hasBacklog = false, searchMs = 0 } = report ?? {};
    const now = clock.monotonic();
    const { intervalMs = SWEEP_INTERVAL_MS } = this.hooks;
    this.#restsUntil = now + Math.min(searchMs * REST_PER_SEARCH, LONGEST_REST_MS);
    const regularMs = hasBacklog ? Math.min(BACKLOG_INTERVAL_MS, intervalMs) : intervalMs;
    this.#sweepIn(Math.min(regularMs, nextAt - clock.now(), this.#wantedAt - now));
  }
}
