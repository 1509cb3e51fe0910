import type { Database, Statement } from "better-sqlite3";
import type { Job, JobChange, JobQuery, PendingWork } from "../../core/jobs.js";
import { pace } from "../../core/pace.js";
import { PAGE_CHARS } from "../pages.js";
import { type PendingRow, pendingWorkOf } from "../pending.js";
import { type JobDialect, jobSelection, STANDARD_SQL } from "../sql/jobs.js";
import { TEXT_IN_SLOT } from "./slots.js";

const SELECT = `SELECT ${TEXT_IN_SLOT} FROM tsmanus_job_slots`;

const DIALECT: JobDialect = { ...STANDARD_SQL, useIndex: (index) => (index ? `INDEXED BY tsmanus_jobs_${index}` : "") };

export const PENDING = `SELECT
  (SELECT min(wake_at) FROM tsmanus_run_slots INDEXED BY tsmanus_runs_due WHERE is_child = 0 AND wake_at IS NOT NULL),
  (SELECT min(due_at) FROM tsmanus_job_slots INDEXED BY tsmanus_jobs_due WHERE due_at IS NOT NULL),
  (SELECT count(*) FROM tsmanus_run_slots INDEXED BY tsmanus_runs_by_status WHERE status = 'running'),
  EXISTS (SELECT 1 FROM tsmanus_run_slots INDEXED BY tsmanus_runs_blocked WHERE blocked_on IS NOT NULL)`;

export interface EncodedJobChange extends JobChange {
  /** Its job, as JSON. */
  readonly text: string | undefined;
}

export function encodeJobChange(change: JobChange): EncodedJobChange {
  return { ...change, text: change.job && JSON.stringify(change.job) };
}

export class JobTable {
  readonly #db: Database;
  readonly #get: Statement<[string], string>;
  readonly #version: Statement<[string], string>;
  readonly #put: Statement;
  readonly #remove: Statement;
  readonly #pending: Statement<[], PendingRow>;

  constructor(db: Database) {
    this.#db = db;
    this.#get = db.prepare<[string], string>(`${SELECT} WHERE id = ?`).pluck();
    this.#version = db.prepare<[string], string>("SELECT version FROM tsmanus_job_slots WHERE id = ?").pluck();
    this.#put = db.prepare("INSERT INTO tsmanus_jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
    this.#remove = db.prepare("DELETE FROM tsmanus_job_slots WHERE id = ?");
    this.#pending = db.prepare<[], PendingRow>(PENDING).raw();
  }

  /** Call it inside a transaction. False, with nothing changed, if a condition fails. */
  change(changes: readonly EncodedJobChange[]): boolean {
    for (const { id, ifVersion } of changes) {
      if (ifVersion !== undefined && ifVersion !== (this.#version.get(id) ?? null)) return false;
    }
    for (const { id, job, text } of changes) {
      this.#remove.run(id);
      if (job) this.#put.run(id, job.kind, job.tenant, job.user, job.sessionId, job.key, job.dueAt, job.version, text);
    }
    return true;
  }

  get(id: string): Job | undefined {
    const text = this.#get.get(id);
    return text === undefined ? undefined : (JSON.parse(text) as Job);
  }

  /** A list of large jobs is read in parts. */
  async list(query: JobQuery): Promise<Job[]> {
    const jobs: Job[] = [];
    for (; ; await pace()) {
      const rest = { ...query, after: jobs.at(-1) ?? query.after, limit: query.limit - jobs.length };
      const [selection, ...values] = jobSelection(rest, DIALECT);
      const texts = this.#db.prepare<unknown[], string>(`${SELECT} ${selection}`).pluck();
      let chars = 0;
      for (const text of texts.iterate(...values)) {
        jobs.push(JSON.parse(text) as Job);
        chars += text.length;
        if (chars > PAGE_CHARS) break;
      }
      if (chars <= PAGE_CHARS) return jobs;
    }
  }

  pending(): PendingWork {
    return pendingWorkOf(this.#pending.get() as PendingRow);
  }
}
