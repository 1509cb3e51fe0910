import type { RunSummary } from "../../../src/core/result.js";
import { type Lane, type RunView, statusOf, type Task } from "./view.js";

/** "Waiting" alone is kept for what a person must do, so that nobody looks for a request that is not there. */
function waitingFor(requests: readonly unknown[], waits: readonly { readonly signal?: string }[]): string {
  if (requests.length > 0 || waits.length === 0) return "waiting";
  return waits.some(({ signal }) => signal !== undefined) ? "awaitingSignal" : "sleeping";
}

/** Lanes with nothing open of their own wait for their children, which the events do not tie to them. */
function waitingIn(view: RunView, isOwn: (lane: Lane) => boolean): string {
  const [requests, waits] = [[...view.openRequests.values()], [...view.openWaits.values()]];
  const hasOwn = [...requests, ...waits].some(({ lane }) => isOwn(lane));
  const counts = ({ lane }: { readonly lane: Lane }): boolean => !hasOwn || isOwn(lane);
  return waitingFor(requests.filter(counts), waits.filter(counts));
}

export function runState({ status, requests, waits = [] }: RunSummary): string {
  return status === "waiting" ? waitingFor(requests, waits) : status;
}

export function laneState(view: RunView, lane: Lane): string {
  const status = lane === view.root ? lane.status : statusOf(view, lane);
  return status === "waiting" ? waitingIn(view, (each) => lane === view.root || each === lane) : status;
}

export function taskState(view: RunView, { id, state }: Task): string {
  return state === "waiting" ? waitingIn(view, ({ taskId }) => taskId === id) : state;
}
