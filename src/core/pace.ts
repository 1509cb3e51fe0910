import { systemClock } from "./clock.js";

const SLICE_MS = 10;
/** Taken now, so that a test's fake timers cannot stall a loop. */
const { setImmediate } = globalThis;

/** When `pace` was first called in this turn of the event loop. */
let sliceBegan: number | undefined;

/**
 * Await it in a loop whose length the data decides. Awaiting a store is not enough, since SQLite answers without a turn
 * of the event loop. It gives up the thread only once this turn has lasted a while.
 */
export function pace(): Promise<void> | undefined {
  if (sliceBegan === undefined) {
    sliceBegan = systemClock.monotonic();
    setImmediate(() => {
      sliceBegan = undefined;
    });
  }
  return systemClock.monotonic() - sliceBegan < SLICE_MS ? undefined : new Promise((resolve) => setImmediate(resolve));
}
