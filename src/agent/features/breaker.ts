import { systemClock } from "../../core/clock.js";
import type { Model } from "../../core/model.js";
import type { Fallback } from "../../core/resilience.js";

interface Streak {
  failures: number;
  /** When the model last failed, or was last given a trial. */
  at: number;
}

/** For the whole process: an outage is the provider's, whichever run meets it. */
const streaks = new WeakMap<Model, Streak>();

/** After the pause one call gets through as a trial, and the others wait for another pause or for its success. */
export function isSwitchedOff(model: Model, breaker: Fallback["breaker"] = {}): boolean {
  const streak = streaks.get(model);
  if (!breaker || !streak || streak.failures < (breaker.failures ?? 5)) return false;
  if (systemClock.monotonic() < streak.at + (breaker.pauseMs ?? 30_000)) return true;
  streak.at = systemClock.monotonic();
  return false;
}

export function noteSuccess(model: Model): void {
  streaks.delete(model);
}

/** A refusal of one request does not count, or one user's input could switch the model off for all. */
export function noteFailure(model: Model, status: number | undefined): void {
  if (status === 400 || status === 413 || status === 422) return;
  streaks.set(model, { failures: (streaks.get(model)?.failures ?? 0) + 1, at: systemClock.monotonic() });
}
