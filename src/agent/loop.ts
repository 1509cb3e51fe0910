import type { Advance, RunContext, Wait } from "../core/program.js";
import { RunFailure } from "../core/run-failure.js";
import type { CallState } from "../core/state.js";
import { finishedEntry } from "../tools/results.js";
import { runTurn } from "../tools/turn.js";
import type { AgentRun, OpenTurn, PreparedAgent } from "./feature.js";
import { Meter } from "./model/meter.js";
import { Prompter } from "./prompt.js";

/** The agent loop: carry out the calls of the last reply, or else take a step. A new run and a resumed one go the same way. */
export function openLoop(agent: PreparedAgent, given: RunContext): Advance {
  const prompter = new Prompter(agent, given.state);
  const context: AgentRun = { ...given, agent, calls: agent.calls, prompter, meter: new Meter(given) };
  context.continueStep();
  return () => {
    const { turn } = context.run;
    return turn ? agent.turn({ context, turn }) : (agent.step(context) as Promise<undefined>);
  };
}

export async function runCalls({ context, turn }: OpenTurn): Promise<Wait | undefined> {
  const { run, calls } = context;
  const orphan = turn.calls.find((call) => !call.result && call.tool !== null && !calls.toolbox.get(call.tool));
  if (orphan) return withoutTool(context, orphan);
  const wait = await runTurn(context, turn);
  if (run.children.length > 0) await context.children().until(() => false);
  return wait;
}

/** A function may take a tool away on purpose. Where a list has lost one, the deploy is more likely at fault. */
async function withoutTool({ agent, run, commit }: AgentRun, call: CallState): Promise<undefined> {
  if (typeof agent.source.tools === "function" && !call.started) {
    const denial = { status: "denied", output: `Not run. ${call.tool} is no longer available.` } as const;
    await commit(() => (call.result ? undefined : { entries: [finishedEntry(call, denial)] }));
    return undefined;
  }
  const what = call.approved || call.confirmed ? "an approved call" : "a call";
  const problem = `The run has ${what} of "${call.tool}", which agent "${run.agent}" no longer has`;
  throw new RunFailure("tool_missing", `${problem}. Restore the tool and resume the run.`);
}
