import { TSManusError } from "../../core/errors.js";
import type { Job, JobChange } from "../../core/jobs.js";
import type { LedgerRow } from "../../core/ledger.js";
import type { Append, ClaimChange, Erasure, RunRecord, SessionKey } from "../../core/store.js";
import { type LedgerTuple, tuplesOf } from "../ledger-totals.js";

/** The runtime's longest id takes 768. Two ids must fit one row of an index. */
export const MAX_ID_BYTES = 1_000;

/** An id as a server keeps it: as within a JSON string, so that NUL and half a surrogate pair are plain text. */
export function escapeId(id: string): string {
  return JSON.stringify(id).slice(1, -1);
}

export function unescapeId(escaped: string): string {
  return JSON.parse(`"${escaped}"`) as string;
}

export function escapeSession({ tenant, sessionId }: SessionKey): SessionKey {
  return { tenant: escapeId(tenant), sessionId: escapeId(sessionId) };
}

export interface RunRow {
  readonly id: string;
  readonly tenant: string;
  readonly user: string;
  readonly session: string;
  readonly isChild: number;
  readonly status: string;
  readonly hasRequests: number;
  readonly wakeAt?: number;
  readonly blockedOn?: string;
  readonly owner?: string;
  readonly leaseMs?: number;
  /** JSON. */
  readonly record: string;
}

export interface ClaimRow {
  readonly key: string;
  readonly mustBeFree?: 1;
  readonly mustBeHeldBy?: string;
  /** The run that holds the key from now on, while there is no result. */
  readonly holder?: string;
  /** JSON. Absent to free the key. */
  readonly claim?: string;
}

export interface JobRow extends Omit<Job, "id" | "data"> {
  /** JSON of the whole job. */
  readonly text: string;
}

export interface JobChangeRow {
  readonly id: string;
  readonly mustBeAbsent?: 1;
  readonly mustHaveVersion?: string;
  /** Absent to remove the job. */
  readonly job?: JobRow;
}

/**
 * An append, an erasure, a change of jobs or of the ledger, or a restored row, as a server's routine takes it. All of it happens, or
 * none. Ids are escaped.
 */
export interface Write {
  /** Absent, with `session` and `head`, unless it is an append or an erasure. */
  readonly tenant?: string;
  readonly session?: string;
  /** What the session's last `seq` must be. */
  readonly head?: number;
  /** JSON. */
  readonly entries?: readonly string[];
  readonly checkpoint?: number;
  readonly erases?: 1;
  readonly run?: RunRow;
  readonly claims?: readonly ClaimRow[];
  readonly jobs?: readonly JobChangeRow[];
  readonly spending?: readonly LedgerTuple[];
  readonly flush?: boolean;
}

export function writeOfAppend(append: Append): Write {
  const { entries, checkpoint, run, leaseMs, claims, jobs, spending, flush } = append;
  return {
    tenant: storedId(append.tenant),
    session: storedId(append.sessionId),
    head: (entries[0]?.seq ?? 0) - 1,
    entries: entries.map((entry) => JSON.stringify(entry)),
    checkpoint: checkpoint || undefined,
    run: run && runRow(run, leaseMs),
    claims: claims?.length ? claims.map(claimRow) : undefined,
    jobs: jobs?.length ? jobs.map(jobChangeRow) : undefined,
    spending: spending?.length ? tuplesOf(spending, storedId) : undefined,
    flush,
  };
}

export function writeOfJobs(changes: readonly JobChange[]): Write {
  return { jobs: changes.map(jobChangeRow), flush: true };
}

export function writeOfSpending(rows: readonly LedgerRow[]): Write {
  return { spending: tuplesOf(rows, storedId), flush: true };
}

export function writeOfErasure(erasure: Erasure): Write {
  const { tenant, sessionId: session } = escapeSession(erasure);
  return { tenant, session, head: erasure.head, erases: 1, claims: erasure.claims.map(unconditional), flush: true };
}

export function writesOfRestoring(runs: readonly RunRecord[], claims: readonly ClaimChange[]): Write[] {
  const writes = [
    ...runs.map((run) => ({ run: runRow(run, undefined) })),
    ...claims.map((claim) => ({ claims: [unconditional(claim)] })),
  ];
  // A server's log is flushed in order, so the last flush covers all.
  return writes.map((write, index) => ({ ...write, flush: index === writes.length - 1 }));
}

/** The characters of its JSON texts. */
export function sizeOf({ entries = [], run, claims = [], jobs = [] }: Write): number {
  let size = run?.record.length ?? 0;
  for (const entry of entries) size += entry.length;
  for (const { claim = "" } of claims) size += claim.length;
  for (const { job } of jobs) size += job?.text.length ?? 0;
  return size;
}

function storedId(id: string): string {
  const escaped = escapeId(id);
  if (Buffer.byteLength(escaped) <= MAX_ID_BYTES) return escaped;
  throw new TSManusError("invalid_input", `An id has ${id.length} characters; the limit is ${MAX_ID_BYTES} bytes.`);
}

function runRow(record: RunRecord, leaseMs: number | undefined): RunRow {
  const { summary, wakeAt, blockedOn, owner } = record;
  return {
    id: storedId(summary.runId),
    tenant: storedId(summary.tenant),
    user: storedId(summary.user),
    session: storedId(summary.sessionId),
    isChild: Number(!!summary.root),
    status: summary.status,
    hasRequests: Number(summary.requests.length > 0),
    wakeAt: wakeAt === undefined ? undefined : wholeMs(wakeAt),
    blockedOn: blockedOn === undefined ? undefined : storedId(blockedOn),
    owner: owner === undefined ? undefined : storedId(owner),
    leaseMs: leaseMs ? wholeMs(leaseMs) : undefined,
    record: JSON.stringify(record),
  };
}

/** A time or a length of time that fits a column of whole numbers, even if it was Infinity. */
export function wholeMs(ms: number): number {
  return Math.min(Math.ceil(ms), Number.MAX_SAFE_INTEGER);
}

function claimRow({ key, heldBy, claim }: ClaimChange): ClaimRow {
  return {
    key: storedId(key),
    mustBeFree: heldBy === null ? 1 : undefined,
    mustBeHeldBy: typeof heldBy === "string" ? storedId(heldBy) : undefined,
    holder: claim && claim.output === undefined ? storedId(claim.runId) : undefined,
    claim: claim && JSON.stringify(claim),
  };
}

function jobChangeRow({ id, ifVersion, job }: JobChange): JobChangeRow {
  return {
    id: storedId(id),
    mustBeAbsent: ifVersion === null ? 1 : undefined,
    mustHaveVersion: typeof ifVersion === "string" ? storedId(ifVersion) : undefined,
    job: job && jobRow(job),
  };
}

function jobRow(job: Job): JobRow {
  const { kind, tenant, user, sessionId, key, dueAt, version } = job;
  return {
    kind,
    tenant: storedId(tenant),
    user: user && storedId(user),
    sessionId: sessionId && storedId(sessionId),
    key: key && storedId(key),
    dueAt: dueAt === undefined ? undefined : wholeMs(dueAt),
    version: storedId(version),
    text: JSON.stringify(job),
  };
}

function unconditional({ key, claim }: ClaimChange): ClaimRow {
  return claimRow({ key, claim });
}
