import { vi } from "vitest";

/** Repeats `check` until it does not throw. Vitest's own default of a second is too short for a busy machine. */
export const until = <Result>(check: () => Result | Promise<Result>, timeout = 40_000) =>
  vi.waitFor(check, { timeout, interval: 25 });
