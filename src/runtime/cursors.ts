import { pace } from "../core/pace.js";
import type { RunSummary } from "../core/result.js";
import type { ClaimChange, RunQuery, Store, StoredRun } from "../core/store.js";
import { sha256 } from "../core/text.js";

/** What a caller can ask of the runs that were started in one tenant. */
export type PageQuery = Pick<RunQuery, "user" | "sessionId" | "status" | "before" | "limit"> & {
  readonly tenant: string;
};

/**
 * A cursor is a run's id. An erased run leaves a claim under this key that names the tenant's next older run, so a
 * list can go on from there. Where there is no older run, it leaves nothing.
 */
function pointerKey(tenant: string, runId: string): string {
  return sha256(JSON.stringify(["cursor", tenant, runId]));
}

/** The claims that a session's erasure must leave. `runIds` are its runs, oldest first. */
export async function pointersFor(store: Store, tenant: string, runIds: readonly string[]): Promise<ClaimChange[]> {
  const targets = new Map<string, string | undefined>();
  for (const runId of runIds) {
    const [older] = await store.listRuns({ tenant, rootsOnly: true, before: runId, limit: 1 });
    const olderId = older?.summary.runId;
    targets.set(runId, olderId !== undefined && targets.has(olderId) ? targets.get(olderId) : olderId);
    await pace();
  }
  return [...targets].flatMap(([erased, runId]) =>
    runId === undefined ? [] : { key: pointerKey(tenant, erased), claim: { runId, inputHash: "", output: "" } },
  );
}

/** Newest first, read `limit` at a time. Another tenant's run as `before` is the same as one that never existed. */
export async function* runsAfterCursor(store: Store, query: PageQuery): AsyncGenerator<RunSummary> {
  const { tenant, limit } = query;
  for (let { before } = query; ; await pace()) {
    if (before !== undefined) {
      const place = await placeOf(store, tenant, before);
      if (!place) return;
      if (place.summary.runId !== before && matches(place.summary, query)) yield place.summary;
      before = place.summary.runId;
    }
    const page = await store.listRuns({ ...query, rootsOnly: true, before });
    if (page.length === 0 && before !== undefined && !(await store.getRun(before))) continue;
    for (const { summary } of page) {
      yield summary;
      await pace();
    }
    if (page.length < limit) return;
    before = page.at(-1)?.summary.runId;
  }
}

/** The run itself or, if it was erased, the next older one that is still there. */
async function placeOf(store: Store, tenant: string, cursor: string): Promise<StoredRun | undefined> {
  for (let runId: string | undefined = cursor; runId !== undefined; await pace()) {
    const run = await store.getRun(runId);
    if (run?.summary.tenant === tenant) return run;
    runId = (await store.getClaim(pointerKey(tenant, runId)))?.runId;
  }
  return undefined;
}

function matches(run: RunSummary, query: PageQuery): boolean {
  return (["user", "sessionId", "status"] as const).every((name) => (query[name] ?? run[name]) === run[name]);
}
