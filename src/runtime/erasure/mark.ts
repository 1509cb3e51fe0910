import type { ErasureTerms } from "../../core/erasure.js";
import { pace } from "../../core/pace.js";
import { readRuns } from "../../core/paging.js";
import type { RunSummary } from "../../core/result.js";
import { type ClaimChange, isExecuting, type Store, type StoredRun } from "../../core/store.js";
import type { Engine } from "../engine.js";
import { isDead } from "../owner.js";
import type { Contents } from "./survey.js";

/** The `blockedOn` of the latest run of a session that is being erased, by which it is found after a crash. */
const ERASURE = "erasure";

const RENEWALS_PER_LEASE = 4;
const LEASES_AT_ONCE = 500;

/** Closes the session to all other writes, and takes the lease on its erasure. False if it has moved on. */
export async function mark(
  { store, clock, owner, leaseMs }: Pick<Engine, "store" | "clock" | "owner" | "leaseMs">,
  { tenant, sessionId, head, terms: earlier }: Contents,
  { leased, ...latest }: StoredRun,
  terms: ErasureTerms,
  claims?: readonly ClaimChange[],
): Promise<boolean> {
  const { runId } = latest.summary;
  const outcome = await store.append({
    tenant,
    sessionId,
    entries: [{ type: "session.erasing", ...terms, owner, runId, at: clock.now(), seq: head + 1 }],
    run: { ...latest, lastSeq: head + 1, owner, blockedOn: ERASURE },
    leaseMs,
    claims,
    // Files must not be gone from a session that a loss of power opens again.
    flush: !earlier,
  });
  return outcome === "stored";
}

/** Whether this is the latest run of a session whose erasure has begun. */
export function isMarked({ blockedOn }: StoredRun): boolean {
  return blockedOn === ERASURE;
}

/** The latest run of each session whose erasure has begun. */
export function markedRuns(store: Store): AsyncIterable<StoredRun> {
  return readRuns(store, { blockedOn: ERASURE });
}

/** A live runtime is at work on the erasure. A second one might still be removing files once the id is in use again. */
export function isHeld(latest: StoredRun): boolean {
  return isExecuting(latest) && !isDead(latest.owner as string);
}

export async function underLease<Result>(
  { store, owner, leaseMs }: Pick<Engine, "store" | "owner" | "leaseMs">,
  runId: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const timer = setInterval(() => store.renew(owner, [runId], leaseMs).catch(() => {}), leaseMs / RENEWALS_PER_LEASE);
  return work().finally(() => clearInterval(timer));
}

/** Ends this runtime's leases after a failure, so that another need not wait for them. */
export async function giveUp(
  { store, owner }: Pick<Engine, "store" | "owner">,
  latest: readonly RunSummary[],
): Promise<void> {
  for (let from = 0; from < latest.length; from += LEASES_AT_ONCE) {
    const runIds = latest.slice(from, from + LEASES_AT_ONCE).map(({ runId }) => runId);
    if (
      !(await store.renew(owner, runIds, 0).then(
        () => true,
        () => false,
      ))
    )
      return;
    await pace();
  }
}
