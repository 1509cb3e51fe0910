import { hasCode, messageOf } from "../core/errors.js";
import { readRuns } from "../core/paging.js";
import { isUnfinished } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
import type { RunControl } from "./engine.js";
import { recoverErasures } from "./erasure/eraser.js";
import type { Skipped, SweepHooks } from "./scheduler.js";
import { canGoOn, rootToWake, takeOver } from "./takeover.js";

/** One round of the scheduler. */
export async function sweep(engine: RunControl, { admit, onSkipped }: SweepHooks): Promise<void> {
  const { fleet } = engine;
  try {
    await fleet?.sweep();
    const skipped = await recoverAll(engine, admit);
    for (const { runId, reason } of skipped) fleet?.report(reason, runId);
    onSkipped?.(skipped);
  } catch (error) {
    fleet?.report(error);
    throw error;
  }
}

/** Waking such a child would only add an entry to its root at every sweep. It is found again once the root is resumed. */
async function hasEndedRoot(engine: Pick<RunControl, "store">, { summary }: StoredRun): Promise<boolean> {
  const root = summary.root && (await engine.store.getRun(summary.root.runId));
  return !!root && !isUnfinished(root.summary.status);
}

/** One run that cannot be taken over does not keep the others from it. */
export async function recoverAll(
  engine: RunControl,
  admit: NonNullable<SweepHooks["admit"]> = (_, take) => take(),
): Promise<Skipped[]> {
  const skipped: Skipped[] = [];
  for (const query of [
    // A worker's sweep has its own way with these.
    ...(engine.fleet ? [] : [{ status: "running", rootsOnly: true } as const]),
    { dueBy: engine.clock.now(), rootsOnly: true },
    { blockedOn: true },
  ] as const) {
    for await (const record of readRuns(engine.store, query)) {
      try {
        if (await hasEndedRoot(engine, record)) continue;
        const root = await rootToWake(engine, record);
        if (root && (await canGoOn(engine, root, false)))
          await admit(root, () => takeOver(engine, root, { alsoFailed: false }));
      } catch (error) {
        if (hasCode(error, "store_error") || hasCode(error, "runtime_closed")) throw error;
        skipped.push({ runId: record.summary.runId, reason: messageOf(error) });
      }
    }
  }
  return [...skipped, ...(await recoverErasures(engine))];
}
