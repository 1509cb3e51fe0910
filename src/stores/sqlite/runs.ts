import type { Database, Statement } from "better-sqlite3";
import { systemClock } from "../../core/clock.js";
import { pace } from "../../core/pace.js";
import type { RunQuery, RunRecord, SessionKey, StoredRun } from "../../core/store.js";
import { PAGE_CHARS } from "../pages.js";
import { indexFor, type RunIndex } from "../run-index.js";
import { TEXT_IN_SLOT } from "./slots.js";

export interface RunRow {
  readonly record: string;
  readonly lease_until: string | number | null;
}

export const RUN_COLUMNS = `${TEXT_IN_SLOT} AS record, lease_until`;

const SELECT = `SELECT number, ${RUN_COLUMNS} FROM tsmanus_run_slots`;

/**
 * A lease is its two ends on the machine's monotonic clock, so that setting the time neither ends nor extends it.
 * With its start, one from before a reboot cannot seem to last for as long as the machine had been up.
 */
function newLease(leaseMs: number): string {
  const from = systemClock.sinceBoot();
  return JSON.stringify([from, from + leaseMs]);
}

function isRunning(lease: RunRow["lease_until"]): boolean {
  // Format 1 has the end by the wall clock.
  if (typeof lease !== "string") return (lease ?? 0) > systemClock.now();
  const [from, until] = JSON.parse(lease) as [number, number];
  const now = systemClock.sinceBoot();
  return from <= now && now < until;
}

export function presentRun(row: RunRow): StoredRun {
  const record = JSON.parse(row.record) as RunRecord;
  return { ...record, leased: record.owner !== undefined && isRunning(row.lease_until) };
}

/** Most runs pass only through the other two states, and so never touch the indexes that have this condition. */
const IS_UNUSUAL = "status NOT IN ('running', 'completed')";

/** SQLite has no statistics to choose by, and would often scan a whole tenant. */
function indexToUse(query: RunQuery): RunIndex | undefined {
  const index = indexFor(query);
  if (!index?.endsWith("_status") || index === "by_status") return index;
  if (query.status === "running") return "by_status";
  return query.status === "completed" ? indexFor({ ...query, status: undefined }) : index;
}

/** The index of runs. */
export class RunTable {
  readonly #db: Database;
  readonly #get: Statement<[string], RunRow>;
  readonly #put: Statement;
  readonly #renew: Statement;
  readonly #remove: Statement;

  constructor(db: Database) {
    this.#db = db;
    this.#get = db.prepare(`${SELECT} WHERE id = ?`);
    this.#put = db.prepare(`
      INSERT INTO tsmanus_runs (id, tenant, user, session, is_child, status, has_requests, wake_at, blocked_on, owner, lease_until, record)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`);
    this.#remove = db.prepare("DELETE FROM tsmanus_run_slots WHERE tenant = ? AND session = ?");
    this.#renew = db.prepare(
      "UPDATE tsmanus_run_slots SET lease_until = ? WHERE owner = ? AND id IN (SELECT value FROM json_each(?))",
    );
  }

  get(runId: string): StoredRun | undefined {
    const row = this.#get.get(runId);
    return row && presentRun(row);
  }

  put(record: RunRecord, leaseMs: number | undefined): void {
    const { runId, tenant, user, sessionId, root, status, requests } = record.summary;
    const { wakeAt = null, blockedOn = null, owner = null } = record;
    const leaseUntil = leaseMs ? newLease(leaseMs) : null;
    const facts = [Number(!!root), status, Number(requests.length > 0), wakeAt, blockedOn, owner, leaseUntil];
    this.#put.run(runId, tenant, user, sessionId, ...facts, JSON.stringify(record));
  }

  removeSession({ tenant, sessionId }: SessionKey): void {
    this.#remove.run(tenant, sessionId);
  }

  renew(owner: string, runIds: readonly string[], leaseMs: number): void {
    this.#renew.run(newLease(leaseMs), owner, JSON.stringify(runIds));
  }

  /** A record holds its run's answer, so a list of long ones is read in parts. */
  async list(query: RunQuery): Promise<StoredRun[]> {
    const runs: StoredRun[] = [];
    for (let below: number | undefined; ; await pace()) {
      let chars = 0;
      for (const row of this.#select({ ...query, limit: query.limit - runs.length }, below)) {
        runs.push(presentRun(row));
        below = row.number;
        chars += row.record.length;
        if (chars > PAGE_CHARS) break;
      }
      if (chars <= PAGE_CHARS) return runs;
    }
  }

  #select(query: RunQuery, below: number | undefined): Iterable<RunRow & { readonly number: number }> {
    const conditions = Object.entries({
      "tenant = ?": query.tenant,
      "user = ?": query.user,
      "session = ?": query.sessionId,
      "status = ?": query.status,
      "wake_at <= ?": query.dueBy,
      "blocked_on = ?": query.blockedOn === true ? undefined : query.blockedOn,
      "number < (SELECT number FROM tsmanus_run_slots WHERE id = ?)": below === undefined ? query.before : undefined,
      "number < ?": below,
    }).filter(([, value]) => value !== undefined);
    const where = ["true", ...conditions.map(([condition]) => condition)];
    if (query.rootsOnly) where.push("is_child = 0");
    if (query.hasRequests) where.push("has_requests = 1");
    if (query.blockedOn) where.push("blocked_on IS NOT NULL");
    const index = indexToUse(query);
    // The index begins with this column.
    if (index === "due" && !query.rootsOnly) where.push("is_child IN (0, 1)");
    if (index === "by_tenant_status" || index === "by_user_status") where.push(IS_UNUSUAL);
    const source = index ? `${SELECT} INDEXED BY tsmanus_runs_${index}` : SELECT;
    return this.#db
      .prepare<unknown[], RunRow & { readonly number: number }>(
        `${source} WHERE ${where.join(" AND ")} ORDER BY number DESC LIMIT ?`,
      )
      .iterate(...conditions.map(([, value]) => value), query.limit);
  }
}
