import type { Advance, RunContext, Wait } from "../core/program.js";
import { RunFailure } from "../core/run-failure.js";
import type { Turn } from "../core/state.js";
import { runTurn } from "../tools/turn.js";
import type { AgentRun, PreparedAgent } from "./feature.js";
import { Meter } from "./model/meter.js";
import { Prompter } from "./prompt.js";

/** The agent loop: carry out the calls of the last reply, or else take a step. A new run and a resumed one go the same way. */
export function openLoop(agent: PreparedAgent, given: RunContext): Advance {
  const prompter = new Prompter(agent, given.state);
  const context: AgentRun = { ...given, agent, calls: agent.calls, prompter, meter: new Meter(given) };
  context.continueStep();
  return () => {
    const { turn } = context.run;
    return turn ? runCalls(context, turn) : (agent.step(context) as Promise<undefined>);
  };
}

async function runCalls(context: AgentRun, turn: Turn): Promise<Wait | undefined> {
  const { run, calls } = context;
  const orphan = turn.calls.find((call) => !call.result && call.tool !== null && !calls.toolbox.get(call.tool));
  if (orphan) {
    const problem = `The run has a call of "${orphan.tool}", which agent "${run.agent}" no longer has`;
    throw new RunFailure("tool_missing", `${problem}. Restore the tool and resume the run.`);
  }
  const wait = await runTurn(context, turn);
  if (run.children.length > 0) await context.children().until(() => false);
  return wait;
}
