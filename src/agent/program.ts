import { windowOf } from "../context/budget.js";
import { estimateMessages } from "../context/gauge.js";
import { estimateTools } from "../context/tokens.js";
import { modelsOf } from "../core/agent.js";
import type { Prompt } from "../core/agent-hooks.js";
import { TSManusError } from "../core/errors.js";
import type { Input } from "../core/messages.js";
import type { AgentDescription, Program } from "../core/program.js";
import { oversizedInputAt, type SessionState } from "../core/state.js";
import type { PreparedAgent } from "./feature.js";
import { openLoop } from "./loop.js";
import { Prompter, systemFor } from "./prompt.js";

export function agentProgram(agent: PreparedAgent): Program {
  const { definition, memory } = agent;
  const { name, description, model, hooks } = definition;
  const { toolbox } = agent.calls;
  return {
    definition,
    memory,
    resources: [...modelsOf(definition), ...(memory ? [memory] : [])],
    open: (context) => openLoop(agent, context),
    checkInput: (input, state) => checkFits(agent, input, state),

    describe({ withProtocol = true } = {}): AgentDescription {
      const tools = toolbox.specs.flatMap((spec) => {
        const { effect, protocol } = toolbox.get(spec.name)?.tool ?? {};
        if (protocol && !withProtocol) return [];
        return { ...structuredClone(spec), effect: typeof effect === "string" ? effect : ("varies" as const) };
      });
      return { name, description, model: model.id, tools };
    },

    /** The instructions and the tools are those of the agent as it is now. */
    promptAt(state, reply, messages): Prompt {
      const { tools } = new Prompter(agent, { ...state, offered: [...state.offered, ...(reply.offered ?? [])] });
      const system = systemFor(
        agent,
        modelsOf(definition).find(({ id }) => id === reply.model),
      );
      const prompt = { system, messages, tools };
      return { ...(hooks?.actions?.encode(prompt) ?? prompt), tools };
    },
  };
}

/** No compaction can make room for an input that does not fit beside what is never cut. */
function checkFits(agent: PreparedAgent, input: Input, state: SessionState): void {
  const model = state.swapped ?? agent.definition.model;
  const window = windowOf(model, state);
  const goal = oversizedInputAt(state) === 0 ? [] : state.messages.slice(0, 1);
  const tokens = Math.ceil(estimateMessages([{ role: "user", content: input }]));
  const taken =
    agent.systemTokens + (agent.offer ? 0 : estimateTools(agent.calls.toolbox.specs)) + estimateMessages(goal);
  if (tokens + taken <= window) return;
  const room = `${model.id} has a window of ${window}, of which the instructions, tools and the session's first request take ${Math.ceil(taken)}`;
  throw new TSManusError(
    "input_too_large",
    `The input has about ${tokens} tokens, but ${room}. Nothing was stored. Shorten it, or pass it as a file.`,
  );
}
