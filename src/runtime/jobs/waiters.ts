import { hashOf, type Job, type JobChange, newVersion, orderedId } from "../../core/jobs.js";
import { signalKey } from "../../core/signals.js";
import { isUnfinished, type RunState } from "../../core/state.js";
import type { RunWait } from "../../core/waits.js";

/** Lets a signal find a run that waits for it. The journal has the wait itself. */
export type WaiterJob = Job & { readonly data: { readonly runId: string } };

/** Keeps the waiters in step with a run's own waits. A run that has failed has none until it is resumed. */
export function waiterChanges(before: RunState | undefined, after: RunState, sessionId: string): JobChange[] {
  if (!before?.waits && !after.waits) return [];
  const [old, now] = [signalWaits(before), signalWaits(after)];
  const { tenant, user } = after.identity;
  const gone = [...old.keys()].filter((id) => !now.has(id)).map((id) => ({ id }));
  const added = [...now].flatMap(([id, { runId, signal = "" }]): JobChange[] => {
    const key = signalKey(tenant, signal);
    return old.has(id)
      ? []
      : [{ id, job: { id, kind: "wait", tenant, user, sessionId, key, version: newVersion(), data: { runId } } }];
  });
  return [...gone, ...added];
}

function signalWaits(run: RunState | undefined): Map<string, RunWait> {
  const waits = run && isUnfinished(run.status) ? (run.waits ?? []) : [];
  return new Map(
    waits.flatMap((wait) =>
      wait.signal === undefined
        ? []
        : [[orderedId("wait", wait.since, hashOf(wait.runId, wait.callId, wait.signal)), wait]],
    ),
  );
}
