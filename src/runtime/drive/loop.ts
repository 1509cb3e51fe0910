import { Halt } from "../../core/halt.js";
import type { Turn } from "../../core/state.js";
import type { Write } from "../../core/write.js";
import { runTurn } from "../../tools/turn.js";
import { brief, needsBriefing } from "./brief.js";
import { compact } from "./compact.js";
import { conduct } from "./conduct.js";
import type { Drive } from "./drive.js";
import { overBudget, RunFailure } from "./failure.js";
import { betweenSteps } from "./gates.js";
import { recall } from "./recall.js";
import { think } from "./think.js";
import { judgeAnswer } from "./verdict.js";

const MAX_CRASHES = 10;

/**
 * Reads the state, does the next thing, and appends what happened. A fresh run and one taken over after a
 * crash go through the same code. It ends when the run is finished, waiting, or no longer this process's.
 */
export async function loop(drive: Drive): Promise<void> {
  if (drive.run.crashes >= MAX_CRASHES) {
    throw new RunFailure(
      "crash_loop",
      `${MAX_CRASHES} processes in a row died on this step. Find the cause, then resume the run.`,
    );
  }
  if (drive.run.parent && !drive.uplink) await drive.checkIn();
  if (drive.run.children.length > 0) drive.brood.tend();
  const { conductor, hooks } = drive.agent.definition;
  if (conductor) return conduct(drive, conductor);
  drive.restartStepClock();
  while (drive.isDriving) {
    const { state, run, limits } = drive;
    if (run.turn) {
      await act(drive, run.turn);
    } else if (run.memories) {
      await recall(drive);
    } else if (hooks?.brief && needsBriefing(drive)) {
      await brief(drive, hooks.brief);
    } else if (wantsClosingSummary(drive)) {
      await compact(drive, "run_end");
    } else if (betweenSteps(state, run, limits)) {
      await drive.commit(() => conclude(drive));
    } else {
      if (drive.mustYield) throw new Halt();
      if (run.parent) await checkIn(drive);
      drive.restartStepClock();
      await think(drive);
    }
  }
}

async function checkIn(child: Drive): Promise<void> {
  await child.checkIn();
  if (child.budget.left <= 0) throw overBudget(child.budget.limit);
}

function wantsClosingSummary({ agent, state, run }: Drive): boolean {
  const { summariseAfterSteps = Number.POSITIVE_INFINITY } = agent.definition.compaction ?? {};
  return (
    !!run.ending && !run.ending.cut && !run.isSummarised && state.inbox.length === 0 && run.steps >= summariseAfterSteps
  );
}

/** What is written between two steps. */
async function conclude(drive: Drive): Promise<Write | undefined> {
  const entry = betweenSteps(drive.state, drive.run, drive.limits);
  if (entry?.type === "run.finished" && entry.status === "completed")
    return { entries: [await judgeAnswer(drive, entry)] };
  return entry && { entries: [entry] };
}

async function act(drive: Drive, turn: Turn): Promise<void> {
  const { run, calls } = drive;
  const orphan = turn.calls.find((call) => !call.result && call.tool !== null && !calls.toolbox.get(call.tool));
  if (orphan) {
    const problem = `The run has a call of "${orphan.tool}", which agent "${run.agent}" no longer has`;
    throw new RunFailure("tool_missing", `${problem}. Restore the tool and resume the run.`);
  }
  const { answers } = run;
  const wait = await runTurn(drive, turn);
  if (run.children.length > 0) await drive.untilChildren(() => false);
  if (!wait) return;
  // Parking gives up the lease in the same write, and only if no answer has come in meanwhile.
  await drive.commit(() => (run.answers === answers ? { entries: [{ type: "run.waiting", ...wait }] } : undefined));
}
