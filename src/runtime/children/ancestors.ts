import { setTimeout as sleep } from "node:timers/promises";
import { findChild } from "../../core/children/state.js";
import { systemClock } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import type { StoredRun } from "../../core/store.js";
import { type Engine, findRun, type Journals } from "../engine.js";

const REPORT_POLL_MS = 20;
const REPORT_WAIT_MS = 1_000;

/** Tells each ancestor that the way down to this child can advance. Resolves to the root, unless one of them is over. */
export async function wakeAncestors(engine: Journals, child: StoredRun): Promise<StoredRun | undefined> {
  const { runId: childRunId, parentRunId } = child.summary;
  if (parentRunId === undefined) return child;
  const before = await engine.store.getRun(parentRunId);
  if (!before) return undefined;
  const journal = await engine.openJournal(before.summary, parentRunId);
  let isWoken = false;
  await journal.commit(parentRunId, ({ run }) => {
    // A parent that has failed may be resumed, and must then still know of it.
    const known = run?.id === parentRunId && run.status !== "cancelled" ? findChild(run, childRunId) : undefined;
    if (!run || !known || known.finished) return undefined;
    isWoken = isUnfinished(run.status) || run.parent !== undefined;
    return { entries: [{ type: "child.woken", childRunId }] };
  });
  const parent = isWoken ? await engine.store.getRun(parentRunId) : undefined;
  return parent && wakeAncestors(engine, parent);
}

/**
 * Requests are answered at the root, except those that a child has left behind at its end. A listener can learn of
 * a child's request a moment before the root does.
 */
export async function whereToAnswer(
  engine: Pick<Engine, "store" | "checkOpen">,
  record: StoredRun,
  requestId: string,
): Promise<StoredRun> {
  const { root, runId } = record.summary;
  const isOpenIn = ({ summary }: StoredRun): boolean => summary.requests.some(({ id }) => id === requestId);
  if (!root && isOpenIn(record)) return record;
  const asker = root ? record : await engine.store.getRun(String(requestId).split(".", 1).join(""));
  const isSameTree = asker === record || asker?.summary.root?.runId === runId;
  if (asker && isSameTree && !isUnfinished(asker.summary.status) && isOpenIn(asker)) return asker;
  if (!root) return record;
  const deadline = systemClock.monotonic() + REPORT_WAIT_MS;
  for (;;) {
    const found = await findRun(engine, root.runId);
    if (isOpenIn(found) || !isOpenIn(record) || systemClock.monotonic() > deadline) return found;
    await sleep(REPORT_POLL_MS);
  }
}

export function refuseChild({ runId, root }: Pick<RunSummary, "runId" | "root">): void {
  if (root) throw new TSManusError("invalid_input", `Run ${runId} is part of run ${root.runId}. Use that run instead.`);
}
