import type { Entry } from "./entries.js";
import type { RunQuery, SessionKey, Store, StoredRun } from "./store.js";

const PAGE = 500;

/** A session's entries with a `seq` above `after`, up to and including `until`. */
export async function* readEntries(
  store: Store,
  session: SessionKey,
  after: number,
  until: number = Number.POSITIVE_INFINITY,
): AsyncGenerator<Entry> {
  for (let seq = after; seq < until; ) {
    const page = await store.read(session, seq, Math.min(PAGE, until - seq));
    if (page.length === 0) return;
    yield* page;
    seq += page.length;
  }
}

/** All runs that match, newest first. */
export async function* readRuns(store: Store, query: Omit<RunQuery, "limit">): AsyncGenerator<StoredRun> {
  for (let { before } = query; ; ) {
    const page = await store.listRuns({ ...query, before, limit: PAGE });
    yield* page;
    if (page.length < PAGE) return;
    before = page.at(-1)?.summary.runId;
  }
}
