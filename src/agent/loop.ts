import { Halt } from "../core/halt.js";
import type { Turn } from "../core/state.js";
import type { Write } from "../core/write.js";
import { runTurn } from "../tools/turn.js";
import { brief, needsBriefing } from "./features/briefing.js";
import { compact } from "./compact.js";
import { conduct } from "../team/program.js";
import type { RunExecution } from "../runtime/execution/execution.js";
import { overBudget, RunFailure } from "../core/run-failure.js";
import { betweenSteps } from "./gates.js";
import { recall } from "./features/recall.js";
import { think } from "./step.js";
import { judgeAnswer } from "./features/work-review.js";

const MAX_CRASHES = 10;

/**
 * Reads the state, does the next thing, and appends what happened. A fresh run and one taken over after a
 * crash go through the same code. It ends when the run is finished, waiting, or no longer this process's.
 */
export async function loop(execution: RunExecution): Promise<void> {
  if (execution.run.crashes >= MAX_CRASHES) {
    throw new RunFailure(
      "crash_loop",
      `${MAX_CRASHES} processes in a row died on this step. Find the cause, then resume the run.`,
    );
  }
  if (execution.run.parent && !execution.parentLink) await execution.checkIn();
  if (execution.run.children.length > 0) execution.supervisor.schedule();
  const { conductor, hooks } = execution.agent.definition;
  if (conductor) return conduct(execution, conductor);
  execution.restartStepClock();
  while (execution.isActive) {
    const { state, run, limits } = execution;
    if (run.turn) {
      await act(execution, run.turn);
    } else if (run.memories) {
      await recall(execution);
    } else if (hooks?.brief && needsBriefing(execution)) {
      await brief(execution, hooks.brief);
    } else if (wantsClosingSummary(execution)) {
      await compact(execution, "run_end");
    } else if (betweenSteps(state, run, limits)) {
      await execution.commit(() => conclude(execution));
    } else {
      if (execution.mustYield) throw new Halt();
      if (run.parent) await checkIn(execution);
      execution.restartStepClock();
      await think(execution);
    }
  }
}

async function checkIn(child: RunExecution): Promise<void> {
  await child.checkIn();
  if (child.budget.left <= 0) throw overBudget(child.budget.limit);
}

function wantsClosingSummary({ agent, state, run }: RunExecution): boolean {
  const { summariseAfterSteps = Number.POSITIVE_INFINITY } = agent.definition.compaction ?? {};
  return (
    !!run.ending && !run.ending.cut && !run.isSummarised && state.inbox.length === 0 && run.steps >= summariseAfterSteps
  );
}

/** What is written between two steps. */
async function conclude(execution: RunExecution): Promise<Write | undefined> {
  const entry = betweenSteps(execution.state, execution.run, execution.limits);
  if (entry?.type === "run.finished" && entry.status === "completed")
    return { entries: [await judgeAnswer(execution, entry)] };
  return entry && { entries: [entry] };
}

async function act(execution: RunExecution, turn: Turn): Promise<void> {
  const { run, calls } = execution;
  const orphan = turn.calls.find((call) => !call.result && call.tool !== null && !calls.toolbox.get(call.tool));
  if (orphan) {
    const problem = `The run has a call of "${orphan.tool}", which agent "${run.agent}" no longer has`;
    throw new RunFailure("tool_missing", `${problem}. Restore the tool and resume the run.`);
  }
  const { answers } = run;
  const wait = await runTurn(execution, turn);
  if (run.children.length > 0) await execution.untilChildren(() => false);
  if (!wait) return;
  // Parking gives up the lease in the same write, and only if no answer has come in meanwhile.
  await execution.commit(() => (run.answers === answers ? { entries: [{ type: "run.waiting", ...wait }] } : undefined));
}
