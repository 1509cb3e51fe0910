import type { RunContext, Wait } from "../core/program.js";
import type { CallState } from "../core/state.js";
import type { Tool } from "../core/tool.js";
import { DENIED_BY_POLICY } from "./gate.js";
import type { CallSettings } from "./host.js";
import { finishedEntry } from "./results.js";
import { Toolbox } from "./toolbox.js";
import { runTurn } from "./turn.js";

const toolboxes = new WeakMap<Tool, Toolbox>();

/** Takes one call through the whole pipeline, as far as it can go, whatever the run's other calls do. */
export async function runSingleCall(
  settings: Omit<CallSettings, "toolbox" | "parallel">,
  context: RunContext,
  call: CallState,
  tool: Tool,
): Promise<Wait | undefined> {
  if (!call.started && !tool.protocol && settings.policy.allowTools?.includes(tool.name) === false) {
    const output = `${DENIED_BY_POLICY}: policy.allowTools does not list ${tool.name}.`;
    await context.commit(() =>
      call.result ? undefined : { entries: [finishedEntry(call, { status: "denied", output })] },
    );
    return undefined;
  }
  const toolbox = toolboxes.get(tool) ?? new Toolbox(context.run.agent, [tool]);
  toolboxes.set(tool, toolbox);
  const host = { ...context, calls: { ...settings, toolbox, parallel: true } };
  return runTurn(host, { calls: [call], truncated: false });
}
