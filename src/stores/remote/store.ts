import type { Entry } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import type { Job, JobQuery, JobStore } from "../../core/jobs.js";
import type { Ledger, LedgerSum } from "../../core/ledger.js";
import type { Claim, RunQuery, RunRecord, Store, StoreContents, StoredRun, StoredSession } from "../../core/store.js";
import { paged } from "../pages.js";
import { pendingWorkOf } from "../pending.js";
import type { Backend, FoundRun } from "./backend.js";
import { Batches } from "./batches.js";
import {
  escapeId,
  escapeSession,
  unescapeId,
  wholeMs,
  writeOfAppend,
  writeOfErasure,
  writeOfJobs,
  writeOfSpending,
  writesOfRestoring,
} from "./writes.js";

/** More entries than a session can have. It fits a column of 32 bits. */
const MAX_SEQ = 2 ** 31 - 1;

type Use = <Result>(work: () => Promise<Result>) => Promise<Result>;

/** A store on a database server. It connects at its first use, and `close` waits for the calls under way. */
export function remoteStore(backend: Backend): Store {
  const batches = new Batches(backend);
  const calls = new Set<Promise<unknown>>();
  let opened: Promise<void> | undefined;
  let closed: Promise<void> | undefined;

  const tracked: Use = async (work) => {
    if (closed) throw new TSManusError("runtime_closed", "This store is closed. Give each runtime its own store.");
    const call = work();
    calls.add(call);
    try {
      return await call;
    } finally {
      calls.delete(call);
    }
  };
  const use: Use = (work) =>
    tracked(() => {
      opened ??= backend.open().catch((error: unknown) => {
        opened = undefined;
        throw error;
      });
      return opened.then(work);
    });

  return {
    async append(append) {
      const write = writeOfAppend(append);
      return use(() => batches.add(write));
    },
    async read(session, after, limit) {
      const from = Math.min(after, MAX_SEQ);
      const texts = await use(() => backend.read(escapeSession(session), from, Math.min(limit, MAX_SEQ - from)));
      return texts.map((text) => JSON.parse(text) as Entry);
    },
    heads: (sessions) => use(async () => (sessions.length > 0 ? backend.heads(sessions.map(escapeSession)) : [])),
    lastCheckpoint: (session) => use(() => backend.lastCheckpoint(escapeSession(session))),
    async getRun(runId) {
      const found = await use(() => backend.getRun(escapeId(runId)));
      return found && present(found);
    },
    listRuns: async (query) => (await use(() => backend.listRuns(escapeQuery(query)))).map(present),
    renew: (owner, runIds, leaseMs) =>
      use(async () => {
        if (runIds.length > 0) await backend.renew(escapeId(owner), runIds.map(escapeId), wholeMs(leaseMs));
      }),
    async getClaim(key) {
      const text = await use(() => backend.getClaim(escapeId(key)));
      return text === undefined ? undefined : (JSON.parse(text) as Claim);
    },
    erase: async (erasure) => (await use(() => batches.add(writeOfErasure(erasure)))) === "stored",
    health: () => tracked(() => backend.health()),
    jobs: jobsOf(backend, batches, use),
    ledger: ledgerOf(backend, batches, use),
    contents: contentsOf(backend, batches, use),
    close() {
      closed ??= Promise.allSettled(calls).then(() => backend.close());
      return closed;
    },
  };
}

function jobsOf(backend: Backend, batches: Batches, use: Use): JobStore {
  return {
    async change(changes) {
      const write = writeOfJobs(changes);
      return use(async () => changes.length === 0 || (await batches.add(write)) === "stored");
    },
    async get(id) {
      const text = await use(() => backend.getJob(escapeId(id)));
      return text === undefined ? undefined : (JSON.parse(text) as Job);
    },
    async list({ after, ...query }) {
      const escaped: JobQuery = {
        ...escapeQuery(query),
        after: after && { id: escapeId(after.id), dueAt: wholeMs(after.dueAt ?? 0) },
      };
      return (await use(() => backend.listJobs(escaped))).map((text) => JSON.parse(text) as Job);
    },
    pending: async () => pendingWorkOf(await use(() => backend.pending())),
  };
}

function ledgerOf({ ledger }: Backend, batches: Batches, use: Use): Ledger {
  return {
    async add(rows) {
      const write = writeOfSpending(rows);
      if (rows.length > 0) await use(() => batches.add(write));
    },
    async sum({ tenant, account, ...query }) {
      const escaped = { ...query, tenant: escapeId(tenant), account: account && escapeId(account) };
      return (await use(() => ledger.sum(escaped))).map(unescapeSum);
    },
    tenants: async () => (await use(() => ledger.tenants())).map(unescapeId),
    forget: (tenant, account) => use(() => ledger.forget(escapeId(tenant), escapeId(account))),
    erase: (tenant) => use(() => ledger.erase(escapeId(tenant))),
  };
}

function unescapeSum(sum: LedgerSum): LedgerSum {
  for (const field of ["account", "agent", "model", "user"] as const) {
    const id = sum[field];
    if (id?.includes("\\")) Object.assign(sum, { [field]: unescapeId(id) });
  }
  return sum;
}

function contentsOf(backend: Backend, batches: Batches, use: Use): StoreContents {
  return {
    async *sessions() {
      for await (const session of paged<StoredSession>((last) => use(() => backend.sessionsAfter(last)))) {
        yield { ...session, tenant: unescapeId(session.tenant), sessionId: unescapeId(session.sessionId) };
      }
    },
    async *runs() {
      type Numbered = FoundRun & { readonly number: number };
      for await (const run of paged<Numbered>((last) => use(() => backend.runsAfter(last?.number ?? 0)))) {
        yield present(run);
      }
    },
    async *claims() {
      type Row = { readonly key: string; readonly claim: string };
      for await (const { key, claim } of paged<Row>((last) => use(() => backend.claimsAfter(last?.key)))) {
        yield { key: unescapeId(key), claim: JSON.parse(claim) as Claim };
      }
    },
    restore: (runs, claims) => use(() => batches.inOrder(writesOfRestoring(runs, claims))),
  };
}

function present({ record: text, isLeased }: FoundRun): StoredRun {
  const record = JSON.parse(text) as RunRecord;
  return { ...record, leased: record.owner !== undefined && isLeased };
}

function escapeQuery<Query extends RunQuery | JobQuery>(query: Query): Query {
  const escaped = Object.entries(query).map(([name, value]) => {
    if (typeof value === "number") return [name, wholeMs(Math.floor(value))];
    return [name, typeof value === "string" ? escapeId(value) : value];
  });
  return Object.fromEntries(escaped) as Query;
}
