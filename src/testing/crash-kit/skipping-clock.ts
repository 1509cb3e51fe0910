import type { Clock } from "../../core/clock.js";

export interface SkippingClock extends Clock {
  /** Does nothing for a time that has passed. */
  skipTo(time: number): void;
}

/** The time of day can jump ahead, to the end of a wait. Timeouts and retries keep to `base`. */
export function skippingClock(base: Clock): SkippingClock {
  let skipped = 0;
  return {
    now: () => base.now() + skipped,
    monotonic: () => base.monotonic(),
    setTimer: (ms, fire) => base.setTimer(ms, fire),
    skipTo(time: number): void {
      skipped = Math.max(skipped, time - base.now());
    },
  };
}
