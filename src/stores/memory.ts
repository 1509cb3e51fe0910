import { systemClock } from "../core/clock.js";
import type { Entry } from "../core/entries.js";
import type { Job, JobChange, JobQuery, JobStore } from "../core/jobs.js";
import type { MemoryStorage } from "../core/memory-storage.js";
import type {
  Append,
  AppendOutcome,
  Claim,
  ClaimChange,
  Erasure,
  RunQuery,
  RunRecord,
  SessionKey,
  Store,
  StoreContents,
  StoredRun,
  StoreMemories,
} from "../core/store.js";
import { checkAppend } from "./conditions.js";
import { type MemoryLedger, memoryLedger } from "./memory-ledger.js";

interface Session {
  readonly entries: string[];
  checkpoint: number;
}

interface Row {
  readonly record: RunRecord;
  leaseUntil: number;
}

function copy<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value)) as Value;
}

function nameOf({ tenant, sessionId }: SessionKey): string {
  return JSON.stringify([tenant, sessionId]);
}

function matches({ summary, blockedOn, wakeAt }: RunRecord, query: RunQuery): boolean {
  const fields = ["tenant", "user", "sessionId", "status"] as const;
  return (
    fields.every((field) => query[field] === undefined || query[field] === summary[field]) &&
    (!query.rootsOnly || !summary.root) &&
    (!query.hasRequests || summary.requests.length > 0) &&
    (query.blockedOn === undefined || (query.blockedOn === true ? !!blockedOn : query.blockedOn === blockedOn)) &&
    (query.dueBy === undefined || (wakeAt !== undefined && wakeAt <= query.dueBy))
  );
}

function selectJobs(jobs: readonly Job[], query: JobQuery): Job[] {
  const { dueBy, after, limit } = query;
  const compare = (a: Pick<Job, "id" | "dueAt">, b: Pick<Job, "id" | "dueAt">): number =>
    (dueBy === undefined ? 0 : (a.dueAt ?? 0) - (b.dueAt ?? 0)) || Number(a.id > b.id) - Number(a.id < b.id);
  const fields = ["kind", "tenant", "user", "sessionId", "key"] as const;
  return jobs
    .filter((job) => fields.every((field) => query[field] === undefined || query[field] === job[field]))
    .filter(
      (job) =>
        (dueBy === undefined || (job.dueAt !== undefined && job.dueAt <= dueBy)) && (!after || compare(job, after) > 0),
    )
    .sort(compare)
    .slice(0, limit);
}

function earliest(times: readonly (number | undefined)[]): number | undefined {
  return times.reduce(
    (first, time) => (first === undefined || (time !== undefined && time < first) ? time : first),
    undefined,
  );
}

function present({ record, leaseUntil }: Row): StoredRun {
  return { ...copy(record), leased: record.owner !== undefined && leaseUntil > systemClock.monotonic() };
}

async function* listed<Value, Item>(
  map: ReadonlyMap<string, Value>,
  itemOf: (key: string, value: Value) => Item,
): AsyncGenerator<Item> {
  for (const [key, value] of map) yield itemOf(key, value);
}

async function lastingMemories(): Promise<MemoryStorage> {
  const { sqliteMemoryStorage } = await import("./sqlite/memories/storage.js");
  return Object.assign(sqliteMemoryStorage(":memory:"), { close: async () => {} });
}

class MemoryStore implements Store {
  readonly #sessions = new Map<string, Session>();
  readonly #runs = new Map<string, Row>();
  readonly #claims = new Map<string, Claim>();
  readonly #jobs = new Map<string, Job>();

  #memories: Promise<MemoryStorage> | undefined;

  readonly memories: StoreMemories = { file: ":memory:", open: () => (this.#memories ??= lastingMemories()) };

  readonly ledger: MemoryLedger = memoryLedger();

  readonly jobs: JobStore = {
    change: async (changes) => this.#changeJobs(changes),
    get: async (id) => (this.#jobs.has(id) ? copy(this.#jobs.get(id)) : undefined),
    list: async (query) => selectJobs([...this.#jobs.values()], query).map(copy),
    pending: async () => {
      const records = [...this.#runs.values()].map(({ record }) => record);
      return {
        wakeAt: earliest(records.map(({ summary, wakeAt }) => (summary.root ? undefined : wakeAt))),
        dueAt: earliest([...this.#jobs.values()].map(({ dueAt }) => dueAt)),
        running: records.filter(({ summary }) => summary.status === "running").length,
        hasBlocked: records.some(({ blockedOn }) => blockedOn !== undefined),
      };
    },
  };

  readonly contents: StoreContents = {
    sessions: () =>
      listed(this.#sessions, (name, { entries, checkpoint }) => {
        const [tenant, sessionId] = JSON.parse(name) as [string, string];
        return { tenant, sessionId, head: entries.length, checkpoint };
      }),
    runs: () => listed(this.#runs, (_runId, row) => present(row)),
    claims: () => listed(this.#claims, (key, claim) => ({ key, claim: copy(claim) })),
    restore: async (runs, claims) => {
      for (const run of runs) this.#putRun(run);
      this.#changeClaims(claims);
    },
  };

  async append(append: Append): Promise<AppendOutcome> {
    const session = this.#sessions.get(nameOf(append)) ?? { entries: [], checkpoint: 0 };
    const outcome = checkAppend(append, session.entries.length, (key) => this.#claims.get(key));
    if (outcome !== "stored") return outcome;
    if (append.jobs && !this.#changeJobs(append.jobs)) return "claim_conflict";
    session.entries.push(...append.entries.map((entry) => JSON.stringify(entry)));
    this.#sessions.set(nameOf(append), session);
    session.checkpoint = append.checkpoint ?? session.checkpoint;
    if (append.run) this.#putRun(append.run, append.leaseMs);
    this.#changeClaims(append.claims ?? []);
    if (append.spending) this.ledger.addNow(append.spending);
    return outcome;
  }

  async read(session: SessionKey, after: number, limit: number): Promise<Entry[]> {
    const entries = this.#sessions.get(nameOf(session))?.entries ?? [];
    return entries.slice(after, after + limit).map((text) => JSON.parse(text) as Entry);
  }

  async heads(sessions: readonly SessionKey[]): Promise<number[]> {
    return sessions.map((session) => this.#sessions.get(nameOf(session))?.entries.length ?? 0);
  }

  async lastCheckpoint(session: SessionKey): Promise<number> {
    return this.#sessions.get(nameOf(session))?.checkpoint ?? 0;
  }

  async getRun(runId: string): Promise<StoredRun | undefined> {
    const row = this.#runs.get(runId);
    return row && present(row);
  }

  async listRuns(query: RunQuery): Promise<StoredRun[]> {
    const rows = [...this.#runs.values()];
    const end = query.before ? rows.findIndex((row) => row.record.summary.runId === query.before) : rows.length;
    const found = rows.slice(0, Math.max(end, 0)).filter((row) => matches(row.record, query));
    return found.reverse().slice(0, query.limit).map(present);
  }

  async renew(owner: string, runIds: readonly string[], leaseMs: number): Promise<void> {
    for (const runId of runIds) {
      const row = this.#runs.get(runId);
      if (row?.record.owner === owner) row.leaseUntil = systemClock.monotonic() + leaseMs;
    }
  }

  async getClaim(key: string): Promise<Claim | undefined> {
    const claim = this.#claims.get(key);
    return claim && copy(claim);
  }

  async erase(erasure: Erasure): Promise<boolean> {
    const name = nameOf(erasure);
    if ((this.#sessions.get(name)?.entries.length ?? erasure.head) !== erasure.head) return false;
    this.#sessions.delete(name);
    for (const [runId, { record }] of this.#runs) if (nameOf(record.summary) === name) this.#runs.delete(runId);
    this.#changeClaims(erasure.claims);
    return true;
  }

  async close(): Promise<void> {}

  #putRun(record: RunRecord, leaseMs?: number): void {
    const { runId } = record.summary;
    const leaseUntil = leaseMs ? systemClock.monotonic() + leaseMs : (this.#runs.get(runId)?.leaseUntil ?? 0);
    this.#runs.set(runId, { record: copy(record), leaseUntil });
  }

  #changeJobs(changes: readonly JobChange[]): boolean {
    if (
      changes.some(
        ({ id, ifVersion }) => ifVersion !== undefined && ifVersion !== (this.#jobs.get(id)?.version ?? null),
      )
    )
      return false;
    for (const { id, job } of changes) {
      if (job) this.#jobs.set(id, copy(job));
      else this.#jobs.delete(id);
    }
    return true;
  }

  #changeClaims(changes: readonly ClaimChange[]): void {
    for (const { key, claim } of changes) {
      if (claim) this.#claims.set(key, copy(claim));
      else this.#claims.delete(key);
    }
  }
}

/** A store for tests. It outlives `close`, so a second runtime can go on where the first one stopped. */
export function memoryStore(): Store {
  return new MemoryStore();
}
