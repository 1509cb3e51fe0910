import type { EntryBody } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import { checkId } from "../../core/ids.js";
import {
  hashOf,
  type Job,
  type JobChange,
  jobsOf,
  newVersion,
  orderedId,
  removal,
  replacement,
} from "../../core/jobs.js";
import { canonicalJson, type Json, stringifyAnything } from "../../core/json.js";
import { measureJson } from "../../core/json-size.js";
import { checkOptions, is } from "../../core/options.js";
import { keptSignals, type SignalJob, signalKey } from "../../core/signals.js";
import { isUnfinished } from "../../core/state.js";
import type { StoredRun } from "../../core/store.js";
import { type Caller, seesWholeTenant } from "../access.js";
import type { SignalOptions, SignalReceipt } from "../api.js";
import { wakeAncestors } from "../children/ancestors.js";
import { hasEndedRoot, wake } from "../takeover.js";
import type { ScheduleJob } from "./schedule-job.js";
import { type StartHost, startScheduled } from "./start-scheduled.js";
import type { WaiterJob } from "./waiters.js";

const DEFAULT_KEEP_MS = 7 * 24 * 60 * 60 * 1000;
const LONGEST_KEEP_MS = 366 * 24 * 60 * 60 * 1000;
const MAX_PAYLOAD_CHARS = 1_000_000;
const MAX_PAYLOAD_DEPTH = 64;
/** How many signals of one name are matched with waiters in one go. */
const BATCH = 100;
/** While someone could take a signal and has not, it is offered again after as long as it has lain, within these bounds. */
const [SOONEST_RETRY_MS, LATEST_RETRY_MS] = [1_000, 60_000];

const OPTIONS = is.lazy(() =>
  is.options<SignalOptions>({ idempotencyKey: is.text, keepMs: is.whole(1_000, LONGEST_KEEP_MS) }),
);

interface Offer {
  readonly runIds: string[];
  /** Someone waits for signals of this name, or has a schedule on them. */
  readonly hasTaker: boolean;
}

/** Orders the signals that this process sends within one millisecond. */
let sent = 0;

/** Stores a signal, and then offers it. If the process dies in between, the scheduler does. */
export async function sendSignal(
  engine: StartHost,
  caller: Caller,
  name: string,
  given: unknown,
  options: SignalOptions,
): Promise<SignalReceipt> {
  engine.checkOpen();
  if (!seesWholeTenant(caller))
    throw new TSManusError("forbidden", 'Only someone with the role "admin" may send a signal.');
  checkOptions("signal", options, OPTIONS, "invalid_input");
  const jobs = jobsOf(engine.store, "signals");
  const { tenant, user } = caller.identity;
  const key = signalKey(tenant, checkId("The signal's name", name));
  const payload = checkPayload(given);
  const now = engine.clock.now();
  const id = orderedId("signal", now, (sent++).toString(36).padStart(8, "0") + newVersion());
  const data = {
    name,
    ...(payload !== undefined && { payload }),
    sentAt: now,
    expiresAt: now + (options.keepMs ?? DEFAULT_KEEP_MS),
  };
  const signal: SignalJob = {
    id,
    kind: "signal",
    tenant,
    user,
    key,
    dueAt: now + SOONEST_RETRY_MS,
    version: newVersion(),
    data,
  };
  const receipt =
    options.idempotencyKey === undefined
      ? undefined
      : receiptOf(signal, checkId("idempotencyKey", options.idempotencyKey));
  const changes: JobChange[] = [
    { id, ifVersion: null, job: signal },
    ...(receipt ? [{ id: receipt.id, ifVersion: null, job: receipt }] : []),
  ];
  while (!(await jobs.change(changes))) {
    // With no receipt, only a write that landed and was used before its retry can fail.
    const earlier = receipt && (await jobs.get(receipt.id));
    if (receipt && !earlier) continue;
    if (earlier?.data.hash === receipt?.data.hash)
      return { isRepeat: earlier?.version !== receipt?.version, runIds: [] };
    throw new TSManusError(
      "idempotency_conflict",
      "This idempotencyKey was used for this signal with another payload. Use a new key.",
    );
  }
  // The signal is stored, so its sender must not be told that it failed.
  const offer = await offerSignals(engine, key, true).catch(() => undefined);
  return { isRepeat: false, runIds: offer?.runIds ?? [] };
}

/** The scheduler's part: it removes a signal or a receipt that has expired, and offers any other again. */
export async function handleDueSignal(engine: StartHost, job: SignalJob): Promise<boolean> {
  const jobs = jobsOf(engine.store, "signals");
  const now = engine.clock.now();
  const { sentAt, expiresAt } = job.data;
  if (expiresAt <= now || job.key === undefined) return jobs.change([removal(job)]);
  const { hasTaker } = await offerSignals(engine, job.key, false);
  const retryAt = now + Math.min(Math.max(now - sentAt, SOONEST_RETRY_MS), LATEST_RETRY_MS);
  await jobs.change([replacement(job, { dueAt: hasTaker ? Math.min(retryAt, expiresAt) : expiresAt })]);
  return true;
}

/**
 * Wakes one waiter for each kept signal, the oldest first. A woken run takes its signal by itself. Signals that are
 * left go to a schedule. With `executes`, this runtime goes on with the runs at once; otherwise the scheduler does.
 */
function offerSignals(engine: StartHost, key: string, executes: boolean): Promise<Offer> {
  // Offers at the same time would all race for the oldest signal, and leave the rest to later sweeps.
  return engine.exclusively(key, () => offerInTurn(engine, key, executes));
}

async function offerInTurn(engine: StartHost, key: string, executes: boolean): Promise<Offer> {
  const jobs = jobsOf(engine.store, "signals");
  const signals = await keptSignals(jobs, key, engine.clock.now(), BATCH);
  const runIds: string[] = [];
  let hasTaker = false;
  for (let after: Job | undefined; signals.length > 0; ) {
    const [waiter] = (await jobs.list({
      kind: "wait",
      key,
      after: after && { id: after.id },
      limit: 1,
    })) as WaiterJob[];
    if (!waiter) break;
    after = waiter;
    hasTaker = true;
    const rootId = await wakeWaiter(engine, waiter, executes);
    if (rootId === undefined) continue;
    runIds.push(rootId);
    signals.shift();
  }
  for (const signal of signals) {
    // Each start gives the schedule a new version.
    const [schedule] = (await jobs.list({ kind: "schedule", key, limit: 1 })) as ScheduleJob[];
    hasTaker ||= schedule !== undefined;
    const runId = schedule && (await startScheduled(engine, schedule, signal));
    if (runId === undefined) break;
    runIds.push(runId);
    if (executes) await wake(engine, await engine.store.getRun(runId));
  }
  return { runIds, hasTaker };
}

/** Resolves to the id of the root, unless that or the waiter cannot go on. */
async function wakeWaiter(engine: StartHost, { data }: WaiterJob, executes: boolean): Promise<string | undefined> {
  const record = await engine.store.getRun(data.runId);
  if (!record) return undefined;
  if (!record.summary.root) return (await wakeRun(engine, record, executes)) ? data.runId : undefined;
  if (!executes && (await hasEndedRoot(engine, record))) return undefined;
  // One that is under way looks at its waits again. One that has parked is resumed by its parent.
  if (record.summary.status === "running") await wakeRun(engine, record, false, "running");
  const root = await wakeAncestors(engine, record);
  if (executes) await wake(engine, root);
  return root?.summary.runId;
}

/** One write wakes the run and takes it, so its journal is read once. */
function wakeRun(engine: StartHost, { summary }: StoredRun, executes: boolean, only?: "running"): Promise<boolean> {
  const { runId } = summary;
  return engine.exclusively(runId, async () => {
    engine.checkOpen();
    const journal = await engine.openJournal(summary, runId);
    let [isLive, isTaken] = [false, false];
    await journal.commit(runId, ({ run }) => {
      isLive = run?.id === runId && isUnfinished(run.status) && run.status === (only ?? run.status);
      isTaken = isLive && executes && !engine.fleet && run?.owner === undefined && engine.programs.has(summary.agent);
      const resumed: EntryBody[] = isTaken ? [{ type: "run.resumed", owner: engine.owner }] : [];
      // Whoever takes a run that has no owner looks at its waits anyway.
      const isWoken = run?.status === "running" && run.owner === undefined;
      return isLive ? { entries: isWoken ? resumed : [{ type: "run.woken" }, ...resumed] } : undefined;
    });
    if (isTaken) engine.executeIfOwned(journal, runId);
    return isLive;
  });
}

/** It outlives its signal, and holds nothing of it but a hash. */
function receiptOf(
  { tenant, data: { name, payload, sentAt, expiresAt: keptUntil } }: SignalJob,
  idempotencyKey: string,
): Job {
  const expiresAt = Math.max(keptUntil, sentAt + DEFAULT_KEEP_MS);
  const data = { hash: hashOf(canonicalJson([payload ?? null])), sentAt, expiresAt };
  const id = `receipt_${hashOf(tenant, name, idempotencyKey).slice(0, 48)}`;
  return { id, kind: "signal", tenant, dueAt: expiresAt, version: newVersion(), data };
}

function checkPayload(given: unknown): Json | undefined {
  if (given === undefined) return undefined;
  const text = stringifyAnything(given);
  if (text.length <= MAX_PAYLOAD_CHARS && measureJson(text).depth <= MAX_PAYLOAD_DEPTH) return JSON.parse(text) as Json;
  const limits = `${MAX_PAYLOAD_CHARS} characters as JSON, nested ${MAX_PAYLOAD_DEPTH} deep`;
  throw new TSManusError("invalid_input", `A signal's payload may have ${limits}.`);
}
