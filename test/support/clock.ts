import { fakeClock } from "tsmanus/testing";
import { onTestFinished } from "vitest";
import { untilTrue } from "./until.js";

function shift(source: { now(): number }, ms: number): void {
  const { now } = source;
  source.now = () => now.call(source) + ms;
  onTestFinished(() => {
    source.now = now;
  });
}

/** Sets the wall clock forward or back for the rest of the test, as an operator or NTP can. No time passes. */
export function stepWallClock(ms: number): void {
  shift(Date, ms);
}

/** Lets time pass on both clocks. Timers are left alone. */
export function skipAhead(ms: number): void {
  shift(Date, ms);
  shift(performance, ms);
}

/** A fake clock whose `untilTimer(least, most)` resolves once something waits for a time in that range. */
export function watchedClock() {
  const clock = fakeClock();
  const waits = new Set<{ ms: number }>();
  return {
    ...clock,
    setTimer(ms, fire) {
      const wait = { ms };
      waits.add(wait);
      const cancel = clock.setTimer(ms, () => waits.delete(wait) && fire());
      return () => void (waits.delete(wait) && cancel());
    },
    untilTimer: (least, most = least) => untilTrue(() => [...waits].some(({ ms }) => ms >= least && ms <= most)),
  };
}
