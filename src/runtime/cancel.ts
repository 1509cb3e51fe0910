import { cancelTasks } from "../core/children/plan.js";
import { finishedEarly, NO_PARTIAL_WORK } from "../core/run-failure.js";
import { isUnfinished, type RunState } from "../core/state.js";
import type { SessionKey } from "../core/store.js";
import { abandonedEntries } from "../tools/abandon.js";
import type { Executor, Journals } from "./engine.js";

export type CancelHost = Journals & Pick<Executor, "leases">;

const WHY = "the run was cancelled";

/**
 * The canceller writes the run's end itself. The owner, wherever it is, finds that it has lost the run and aborts.
 * The run ends before its children, so that it cannot start others in their place.
 */
export async function cancelRun(engine: CancelHost, session: SessionKey, runId: string, by?: string): Promise<void> {
  const journal = await engine.openJournal(session, runId);
  await journal.commit(runId, ({ run }) => {
    if (run?.id !== runId || !isUnfinished(run.status)) return undefined;
    const partial = engine.leases.get(runId)?.claimPartialWork() ?? NO_PARTIAL_WORK;
    const closed = [
      ...abandonedEntries({ run, sessionId: session.sessionId, now: engine.clock.now() }, WHY),
      ...cancelTasks(run.plan, WHY),
    ];
    return { entries: [...closed, { ...finishedEarly(run, "cancelled", partial), by }], flush: true };
  });
  const { run } = journal.state;
  if (run?.id === runId && (run.status === "cancelled" || run.parent))
    await cancelChildren(engine, session.tenant, run, by);
}

/** For a run that will not go on. */
export async function cancelChildren(engine: CancelHost, tenant: string, run: RunState, by?: string): Promise<void> {
  const open = run.children.filter(({ finished }) => !finished || finished.status === "cancelled");
  await Promise.all(
    open.map(({ started }) => cancelRun(engine, { tenant, sessionId: started.childSessionId }, started.childRunId, by)),
  );
}
