import { Halt, Pause } from "../../core/halt.js";
import type { CancelHost } from "../cancel.js";
import { cancelRun } from "../cancel.js";
import type { RunExecution } from "../execution/execution.js";

/** A child whose parent executes elsewhere goes on only while its parent and its root are running. */
export async function checkAncestors(
  engine: CancelHost,
  { context: { run }, journal, budget }: RunExecution,
): Promise<void> {
  if (!run.parent) return;
  const ids = [...new Set([run.parent.root.runId, run.parent.runId])];
  const ancestors = (await Promise.all(ids.map((id) => engine.store.getRun(id)))).map((record) => record?.summary);
  if (ancestors.some((each) => !each || each.status === "cancelled" || each.status === "completed")) {
    await cancelRun(engine, journal.session, run.id);
    throw new Halt();
  }
  if (ancestors.some((each) => each?.status !== "running")) throw new Pause();
  if (ancestors[0]) budget.learn(ancestors[0].usage);
}
