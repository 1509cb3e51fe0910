import { AsyncLocalStorage } from "node:async_hooks";

const scope = new AsyncLocalStorage<object>();
let underWay = 0;

/** Runs the work of a `flow.step`, so that `isInStepOf(owner)` holds in it, after an `await` too. */
export async function inStepOf(owner: object, work: () => unknown): Promise<unknown> {
  underWay++;
  try {
    return await scope.run(owner, work);
  } finally {
    // Before Node 24 it slows every promise of the process while it is on.
    if (--underWay === 0) scope.disable();
  }
}

export function isInStepOf(owner: object): boolean {
  return scope.getStore() === owner;
}
