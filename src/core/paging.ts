import type { Entry } from "./entries.js";
import { pace } from "./pace.js";
import type { RunQuery, SessionKey, Store, StoredRun } from "./store.js";

const PAGE = 500;

/** A session's entries with a `seq` above `after`, up to and including `until`. */
export async function* readEntries(
  store: Store,
  session: SessionKey,
  after: number,
  until: number = Number.POSITIVE_INFINITY,
): AsyncGenerator<Entry> {
  for (let seq = after; seq < until; await pace()) {
    const page = await store.read(session, seq, Math.min(PAGE, until - seq));
    if (page.length === 0) return;
    yield* page;
    seq += page.length;
  }
}

/** All runs that match, newest first, whatever is erased meanwhile. */
export async function* readRuns(store: Store, query: Omit<RunQuery, "limit" | "before">): AsyncGenerator<StoredRun> {
  const seen: string[] = [];
  for (; ; await pace()) {
    const page = await store.listRuns({ ...query, before: seen.at(-1), limit: PAGE });
    if (page.length === 0 && (await dropErased(store, seen))) continue;
    for (const run of page) {
      seen.push(run.summary.runId);
      yield run;
      await pace();
    }
    if (page.length < PAGE) return;
  }
}

/** A store finds nothing before a run that is gone, so the list must go on from the last one that is still there. */
async function dropErased(store: Store, runIds: string[]): Promise<boolean> {
  const { length } = runIds;
  while (runIds.length > 0 && !(await store.getRun(runIds.at(-1) as string))) {
    runIds.pop();
    await pace();
  }
  return runIds.length < length;
}
