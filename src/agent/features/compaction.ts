import { promptLimit, windowOf } from "../../context/budget.js";
import { readOutputTool } from "../../context/read-output.js";
import type { Agent } from "../../core/agent.js";
import type { Store } from "../../core/store.js";
import { compact, expectedModel } from "../compact.js";
import type { AgentRun, Feature } from "../feature.js";

/** Compacts a history that has grown too long, and summarises a long run at its end. `read_output` reaches what was cut. */
export function compaction(settings: Agent["compaction"] = {}, store: () => Store): Feature {
  const { maxTurns = Number.POSITIVE_INFINITY, summariseAfterSteps = Number.POSITIVE_INFINITY } = settings;
  const wantsSummary = ({ state, run }: AgentRun): boolean =>
    !!run.ending &&
    !run.ending.cut &&
    !run.isSummarised &&
    state.inbox.length === 0 &&
    run.steps >= summariseAfterSteps;
  return {
    builtIns: [readOutputTool(store)],
    wrapStep: (context, next) => (wantsSummary(context) ? compact(context, "run_end").then(() => {}) : next(context)),
    beforeReply(context): Promise<boolean> | undefined {
      const { state, prompter } = context;
      const model = expectedModel(context);
      if (prompter.size > promptLimit(model, windowOf(model, state))) return compact(context, "size");
      return prompter.turns > maxTurns ? compact(context, "turns") : undefined;
    },
  };
}
