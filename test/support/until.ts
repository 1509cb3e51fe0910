import { vi } from "vitest";

/** Vitest's own default of a second is too short for a busy machine. */
const WAIT_MS = 40_000;

/** Repeats `check` until it does not throw. */
export const until = <Result>(check: () => Result | Promise<Result>, timeout = WAIT_MS) =>
  vi.waitFor(check, { timeout, interval: 25 });

/** Repeats `condition` until it is truthy. A throw ends the wait. */
export const untilTrue = (condition) => vi.waitUntil(condition, { timeout: WAIT_MS, interval: 10 });
