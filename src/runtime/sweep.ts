import { hasCode, messageOf } from "../core/errors.js";
import { type Job, type PendingWork, readJobs } from "../core/jobs.js";
import { pace } from "../core/pace.js";
import { readRuns } from "../core/paging.js";
import type { RunQuery, StoredRun } from "../core/store.js";
import { recoverErasures } from "./erasure/eraser.js";
import { inTurns } from "./fair-order.js";
import { type JobHost, runDueJob } from "./jobs/due.js";
import type { Admit, Skipped, SweepHooks, SweepReport } from "./scheduler.js";
import { canGoOn, hasEndedRoot, rootToWake, takeOver } from "./takeover.js";

/** The stores write what arrives together in one go. */
const AT_ONCE = 32;
/** After so many jobs, and so many runs, a sweep ends. The next one then sees what has fallen due meanwhile. */
const MAX_IN_SWEEP = 500;

/** One round of the scheduler. With nothing to do, it is one query. */
export async function sweep(engine: JobHost, admit: Admit, { onSkipped }: SweepHooks): Promise<SweepReport> {
  const { fleet, store } = engine;
  try {
    let pending = await store.jobs?.pending();
    if (!pending || pending.running > 0) await fleet?.sweep();
    const pass = new Pass(engine, admit, AT_ONCE, MAX_IN_SWEEP);
    await pass.run(pending);
    for (const { runId, reason } of pass.skipped) fleet?.report(reason, runId);
    onSkipped?.(pass.skipped);
    if (pass.hasActed) pending = await store.jobs?.pending();
    const times = [pending?.wakeAt, pending?.dueAt].filter((time) => time !== undefined);
    // What is overdue though this pass saw it is not for this runtime to do, and must not make it spin.
    const ahead = times.filter((time) => time > pass.begunAt);
    return { nextAt: Math.min(...ahead), hasBacklog: pass.hasBacklog, searchMs: pass.searchMs };
  } catch (error) {
    fleet?.report(error);
    throw error;
  }
}

/** All that is due, one thing at a time. Resolves to what this runtime cannot do. */
export async function recoverAll(engine: JobHost, admit: Admit): Promise<Skipped[]> {
  const pass = new Pass(engine, admit, 1, Number.POSITIVE_INFINITY);
  await pass.run(undefined);
  return pass.skipped;
}

/** Finds the work that is due, and does it, taking turns among tenants. One item that fails keeps no other from its turn. */
class Pass {
  readonly skipped: Skipped[] = [];
  readonly begunAt: number;
  hasActed = false;
  /** Work is left for which there was no room. */
  hasBacklog = false;
  searchMs = 0;
  readonly #engine: JobHost;
  readonly #admit: Admit;
  readonly #atOnce: number;
  readonly #most: number;

  constructor(engine: JobHost, admit: Admit, atOnce: number, most: number) {
    this.#engine = engine;
    this.#admit = admit;
    this.#atOnce = atOnce;
    this.#most = most;
    this.begunAt = engine.clock.now();
  }

  /** `pending` says where there is no need to look. */
  async run(pending: PendingWork | undefined): Promise<void> {
    const engine = this.#engine;
    const { jobs } = engine.store;
    const isDue = (time: number | undefined): boolean => !pending || (time !== undefined && time <= this.begunAt);
    // First, since they leave runs to be taken.
    if (jobs && isDue(pending?.dueAt)) {
      const due = await this.#search([readJobs(jobs, { dueBy: this.begunAt })]);
      await this.#each(
        inTurns(due, ({ tenant }) => tenant),
        ({ id }: Job) => id,
        (job) => runDueJob(engine, job),
      );
    }
    const hasOrphans = !pending || this.hasActed || pending.running > engine.leases.size;
    const hasBlocked = pending?.hasBlocked ?? true;
    const queries: (Omit<RunQuery, "limit"> | false)[] = [
      hasBlocked && { blockedOn: true },
      isDue(pending?.wakeAt) && { dueBy: this.begunAt, rootsOnly: true },
      // A worker's sweep has its own way with these.
      hasOrphans && !engine.fleet && { status: "running", rootsOnly: true },
    ];
    const found = await this.#search(queries.flatMap((query) => (query ? readRuns(engine.store, query) : [])));
    const runs = [...new Map(found.map((run) => [run.summary.runId, run])).values()];
    runs.reverse().sort((a, b) => (a.wakeAt ?? a.summary.updatedAt) - (b.wakeAt ?? b.summary.updatedAt));
    await this.#each(
      inTurns(runs, ({ summary }) => summary.tenant),
      ({ summary }) => summary.runId,
      (run) => this.#take(run),
    );
    if (hasBlocked) this.skipped.push(...(await recoverErasures(engine)));
  }

  async #search<Item>(lists: readonly AsyncIterable<Item>[]): Promise<Item[]> {
    const { clock } = this.#engine;
    const begunAt = clock.monotonic();
    const found: Item[] = [];
    for (const list of lists) for await (const item of list) found.push(item);
    this.searchMs += clock.monotonic() - begunAt;
    return found;
  }

  /** `act` resolves to whether it did anything. */
  async #each<Item>(
    items: readonly Item[],
    idOf: (item: Item) => string,
    act: (item: Item) => Promise<boolean>,
  ): Promise<void> {
    let [next, done] = [0, 0];
    const work = async (): Promise<void> => {
      while (next < items.length && done < this.#most) {
        const item = items[next++] as Item;
        try {
          if (await act(item)) done++;
        } catch (error) {
          if (hasCode(error, "store_error") || hasCode(error, "runtime_closed")) throw error;
          this.skipped.push({ runId: idOf(item), reason: messageOf(error) });
        }
        await pace();
      }
    };
    const outcomes = await Promise.allSettled(Array.from({ length: Math.min(this.#atOnce, items.length) }, work));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    this.hasActed ||= done > 0;
    this.hasBacklog ||= next < items.length;
  }

  async #take(record: StoredRun): Promise<boolean> {
    const engine = this.#engine;
    if (await hasEndedRoot(engine, record)) return false;
    const root = await rootToWake(engine, record);
    if (!root || !(await canGoOn(engine, root, false))) return false;
    let taking: Promise<boolean> | undefined;
    await this.#admit(root, () => {
      taking = takeOver(engine, root, { alsoFailed: false });
      return taking;
    });
    this.hasBacklog ||= taking === undefined;
    return (await taking?.catch(() => false)) ?? false;
  }
}
