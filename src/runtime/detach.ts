import { AsyncResource } from "node:async_hooks";

const ROOT = new AsyncResource("tsmanus");

/** Calls `work` outside the caller's `AsyncLocalStorage` state, which must not follow it into a run. */
export function detached<Result>(work: () => Result): Result {
  return ROOT.runInAsyncScope(work);
}
