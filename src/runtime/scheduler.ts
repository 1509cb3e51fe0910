import type { Clock } from "../core/clock.js";
import type { StoredRun } from "../core/store.js";
import { detached } from "./detach.js";

const DEFAULT_INTERVAL_MS = 2_000;
/** A long backlog makes sweeps rarer, so that they take about this share of the time. */
const SWEEP_SHARE = 0.1;
const LONGEST_BACK_OFF_MS = 10_000;

export interface Skipped {
  readonly runId: string;
  readonly reason: string;
}

/** How a host, such as the server, takes part in sweeps. */
export interface SweepHooks {
  readonly intervalMs?: number;
  /** Called for one run at a time. A run for which it does not call `take` stays as it is. */
  readonly admit?: (root: StoredRun, take: () => Promise<boolean>) => Promise<unknown>;
  /** Told after each sweep of the runs that this runtime cannot take. */
  readonly onSkipped?: (skipped: readonly Skipped[]) => void;
  readonly onError?: (error: unknown) => void;
}

/** The one loop that looks in the store for work that is due. Sweeps never overlap, and it keeps no process alive. */
export class Scheduler {
  hooks: SweepHooks = {};
  readonly #clock: Clock;
  readonly #sweep: (hooks: SweepHooks) => Promise<unknown>;
  #isOn = false;
  #cancelTimer: (() => void) | undefined;
  /** When the timer fires, by the monotonic clock. */
  #firesAt = Number.POSITIVE_INFINITY;
  #sweeping: Promise<void> | undefined;
  #mustRepeat = false;

  constructor(clock: Clock, sweep: (hooks: SweepHooks) => Promise<unknown>) {
    this.#clock = clock;
    this.#sweep = sweep;
  }

  start(): void {
    this.#isOn = true;
    this.#sweepIn(0);
  }

  stop(): void {
    this.#isOn = false;
    this.#cancelTimer?.();
  }

  /** Resolves when no sweep is under way. */
  async idle(): Promise<void> {
    await this.#sweeping;
  }

  /** Brings the next sweep forward, and never puts it off. */
  #sweepIn(ms: number): void {
    const at = this.#clock.monotonic() + ms;
    if (!this.#isOn || at >= this.#firesAt) return;
    this.#cancelTimer?.();
    this.#firesAt = at;
    this.#cancelTimer = detached(() =>
      this.#clock.setTimer(ms, () => {
        this.#firesAt = Number.POSITIVE_INFINITY;
        this.#mustRepeat = true;
        this.#sweeping ??= this.#sweepUntilDone();
        return this.#sweeping;
      }),
    );
  }

  async #sweepUntilDone(): Promise<void> {
    let tookMs = 0;
    while (this.#mustRepeat && this.#isOn) {
      this.#mustRepeat = false;
      const begunAt = this.#clock.monotonic();
      await this.#sweep(this.hooks).catch((error) => this.#isOn && this.hooks.onError?.(error));
      tookMs = this.#clock.monotonic() - begunAt;
    }
    this.#sweeping = undefined;
    this.#sweepIn(
      Math.max(this.hooks.intervalMs ?? DEFAULT_INTERVAL_MS, Math.min(tookMs / SWEEP_SHARE, LONGEST_BACK_OFF_MS)),
    );
  }
}
