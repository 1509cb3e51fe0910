import type { Entry } from "../../core/entries.js";
import type { Job } from "../../core/jobs.js";
import type { LedgerRow } from "../../core/ledger.js";
import type { Append, AppendOutcome, Claim, RunQuery, RunRecord, SessionKey, Store } from "../../core/store.js";

export const session: SessionKey = { tenant: "t", sessionId: "s" };
export const claim: Claim = { runId: "r", inputHash: "h" };

export function note(seq: number, text: string = `entry ${seq}`): Entry {
  return { type: "run.noted", runId: "r", at: 1, seq, text };
}

/** A record whose summary has only what a store may look at. */
export function record(
  runId: string,
  { owner, wakeAt, blockedOn, ...changes }: Record<string, unknown> = {},
): RunRecord {
  const summary = { runId, ...session, user: "u", status: "running", requests: [], text: "", ...changes };
  return JSON.parse(JSON.stringify({ summary, firstSeq: 1, lastSeq: 1, owner, wakeAt, blockedOn })) as RunRecord;
}

export function job(id: string, changes: Partial<Job> = {}): Job {
  return { id, kind: "signal", tenant: "t", version: "1", data: {}, ...changes };
}

export function spent(changes: Partial<LedgerRow> = {}): LedgerRow {
  const counts = { input: 10, output: 6, cached: 4, cacheWritten: 3, reasoning: 2, cost: 0.25, estimated: 1 };
  return { tenant: "t", at: 0, account: "a".repeat(32), agent: "a", model: "m", user: "ann", ...counts, ...changes };
}

export interface StoreSubject {
  readonly store: Store;
  /** Another store on the same data, or else the same one. */
  readonly twin: Store;
  append(seq: number, rest?: Partial<Append>): Promise<AppendOutcome>;
  /** Writes the record with one more entry of its session. */
  put(run: RunRecord, rest?: Partial<Append>): Promise<AppendOutcome>;
  ids(query: Partial<RunQuery>): Promise<string[]>;
  close(): Promise<void>;
}

export function subjectOf(store: Store, twin: Store = store): StoreSubject {
  const append: StoreSubject["append"] = (seq, rest) => store.append({ ...session, entries: [note(seq)], ...rest });
  return {
    store,
    twin,
    append,
    async put(run, rest) {
      const { tenant, sessionId } = run.summary;
      const [head = 0] = await store.heads([{ tenant, sessionId }]);
      return append(head + 1, { tenant, sessionId, run, ...rest });
    },
    ids: async (query) => (await store.listRuns({ limit: 99, ...query })).map((run) => run.summary.runId),
    async close() {
      await store.close();
      if (twin !== store) await twin.close();
    },
  };
}
