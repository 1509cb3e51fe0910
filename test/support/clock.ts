import { onTestFinished } from "vitest";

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
