import type { Guard } from "../execution.js";
import { breaker } from "./breaker.js";
import { resultCache } from "./cache.js";
import { concurrencyLimit } from "./concurrency.js";
import { retry } from "./retry.js";

/** One runtime's guards, from the outside in. They sit inside policy, so a cached result is never a way around it. */
export function createGuards(): Guard[] {
  return [resultCache(), breaker(), concurrencyLimit(), retry];
}
