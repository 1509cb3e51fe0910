import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../core/clock.js";
import { hasCode, messageOf, TSManusError } from "../core/errors.js";
import type { JobChange, JobStore } from "../core/jobs.js";
import { canonicalJson, toJson } from "../core/json.js";
import type { Append, AppendOutcome, Store } from "../core/store.js";

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 500;

/**
 * A store that rides out a lock or an outage for `retryForMs`, and whose appends never land twice. `onOutage` is
 * told when an operation fails for good, or has failed for long enough to cost a lease.
 */
export function retryingStore(store: Store, retryForMs: number, onOutage?: () => void): Store {
  async function persist<Result>(work: (isRetry: boolean) => Promise<Result>): Promise<Result> {
    const begunAt = systemClock.monotonic();
    let deadline: number | undefined;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      try {
        return await work(deadline !== undefined);
      } catch (cause) {
        const isFinal = cause instanceof TSManusError && !cause.retryable;
        if (isFinal || systemClock.monotonic() - begunAt > retryForMs / 2) onOutage?.();
        if (isFinal) throw cause;
        deadline ??= systemClock.monotonic() + retryForMs;
        if (systemClock.monotonic() >= deadline) {
          if (hasCode(cause, "store_error")) throw cause;
          throw new TSManusError("store_error", `The store is failing: ${messageOf(cause)}.`, {
            cause,
            retryable: true,
          });
        }
      }
      await sleep(pauseMs);
    }
  }

  /** An append that reported failure may have landed, and then its retry conflicts with itself. */
  async function appendAgain(write: Append): Promise<AppendOutcome> {
    const outcome = await store.append(write);
    const last = write.entries.at(-1);
    if (outcome !== "seq_conflict" || !last) return outcome;
    const [found] = await store.read(write, last.seq - 1, 1);
    return canonicalJson(toJson(found)) === canonicalJson(toJson(last)) ? "stored" : outcome;
  }

  const { jobs, ledger } = store;
  return {
    append: (write) => persist((isRetry) => (isRetry ? appendAgain(write) : store.append(write))),
    read: (session, after, limit) => persist(() => store.read(session, after, limit)),
    heads: (sessions) => persist(() => store.heads(sessions)),
    lastCheckpoint: (session) => persist(() => store.lastCheckpoint(session)),
    getRun: (runId) => persist(() => store.getRun(runId)),
    listRuns: (query) => persist(() => store.listRuns(query)),
    renew: (owner, runIds, leaseMs) => persist(() => store.renew(owner, runIds, leaseMs)),
    getClaim: (key) => persist(() => store.getClaim(key)),
    erase: (erasure) => persist(() => store.erase(erasure)),
    scrub: () => persist(async () => store.scrub?.()),
    memories: store.memories,
    jobs: jobs && {
      // A change that reported failure may have landed. Its retry then finds its own versions, or its removals done.
      change: (changes) =>
        persist(async (isRetry) => (await jobs.change(changes)) || (isRetry && hasLanded(jobs, changes))),
      get: (id) => persist(() => jobs.get(id)),
      list: (query) => persist(() => jobs.list(query)),
      pending: () => persist(() => jobs.pending()),
    },
    ledger: ledger && {
      // Nothing would tell whether a failed try had landed.
      add: (rows) => ledger.add(rows),
      sum: (query) => persist(() => ledger.sum(query)),
      tenants: () => persist(() => ledger.tenants()),
      forget: (tenant, account) => persist(() => ledger.forget(tenant, account)),
      erase: (tenant) => persist(() => ledger.erase(tenant)),
    },
    close: () => store.close(),
  };
}

async function hasLanded(jobs: JobStore, changes: readonly JobChange[]): Promise<boolean> {
  const found = await Promise.all(changes.map(({ id }) => jobs.get(id)));
  return changes.every(({ job }, index) => job?.version === found[index]?.version);
}
