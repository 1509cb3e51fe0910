import type { JobQuery } from "../../core/jobs.js";
import type { Ledger } from "../../core/ledger.js";
import type { AppendOutcome, RunQuery, SessionKey, StoredSession, StoreHealth } from "../../core/store.js";
import type { PendingRow } from "../pending.js";
import type { Write } from "./writes.js";

export interface FoundRun {
  /** JSON. */
  readonly record: string;
  /** Its lease ends later than now, by the server's clock. */
  readonly isLeased: boolean;
}

/** What one kind of server does for a store. Ids are escaped, values are JSON, and a call is one round trip. */
export interface Backend {
  /** Creates or migrates the store. Called before all else but `health` and `close`, until it has succeeded. */
  open(): Promise<void>;
  /** In order, each seeing those before it. It holds no lock while it waits for this process. */
  write(writes: readonly Write[]): Promise<(AppendOutcome | Error)[]>;
  read(session: SessionKey, after: number, limit: number): Promise<string[]>;
  heads(sessions: readonly SessionKey[]): Promise<number[]>;
  lastCheckpoint(session: SessionKey): Promise<number>;
  getRun(runId: string): Promise<FoundRun | undefined>;
  listRuns(query: RunQuery): Promise<FoundRun[]>;
  renew(owner: string, runIds: readonly string[], leaseMs: number): Promise<void>;
  getClaim(key: string): Promise<string | undefined>;
  getJob(id: string): Promise<string | undefined>;
  listJobs(query: JobQuery): Promise<string[]>;
  pending(): Promise<PendingRow>;
  /** Its calls may take several round trips. */
  readonly ledger: Omit<Ledger, "add">;
  /** Each of these three gives the page after the last item of its previous one. */
  sessionsAfter(last: SessionKey | undefined): Promise<StoredSession[]>;
  runsAfter(number: number): Promise<(FoundRun & { readonly number: number })[]>;
  claimsAfter(key: string | undefined): Promise<{ readonly key: string; readonly claim: string }[]>;
  health(): Promise<StoreHealth>;
  close(): Promise<void>;
}
