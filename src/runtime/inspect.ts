import { modelsOf } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import { apply } from "../core/fold.js";
import { readEntries } from "../core/paging.js";
import { emptySession } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
import { type PreparedAgent, systemFor } from "../agent/prepare.js";
import type { AgentDescription, SeenPrompt } from "./api.js";
import { type Concealer, WITHHELD } from "./conceal.js";
import { Prompter } from "../agent/prompt.js";
import type { Engine } from "./engine.js";

/** Folds the journal up to the step's reply. The instructions and the tools are those of the agent as it is now. */
export async function promptAt(
  engine: Engine,
  { summary, firstSeq }: StoredRun,
  step: number,
  concealer?: Concealer,
): Promise<SeenPrompt> {
  const checkpoint = await engine.store.lastCheckpoint(summary);
  const state = emptySession();
  for await (const entry of readEntries(
    engine.store,
    summary,
    checkpoint > 0 && checkpoint < firstSeq ? checkpoint - 1 : 0,
  )) {
    if (entry.type !== "model.replied" || entry.runId !== summary.runId || entry.step !== step) {
      apply(state, entry);
      continue;
    }
    const agent = engine.agents.get(summary.agent);
    state.offered = [...state.offered, ...(entry.offered ?? [])];
    const tools = agent ? new Prompter(agent, state).tools : [];
    const { redactor } = engine.events;
    const model = agent && modelsOf(agent.definition).find(({ id }) => id === entry.model);
    const prompt = {
      system: agent ? systemFor(agent, model) : "",
      messages: concealer?.messages(state.messages) ?? state.messages,
      tools,
    };
    const { system, messages } = agent?.definition.hooks?.actions?.encode(prompt) ?? prompt;
    return {
      system: concealer ? WITHHELD : redactor.text(system),
      messages: redactor.fields(messages),
      tools: tools.map(({ name }) => name),
    };
  }
  throw new TSManusError("not_found", `Run ${summary.runId} has no step ${JSON.stringify(step)}.`);
}

/** A team's tools are its members', each name once, without those through which they hand their work in. */
export function describeAgent({ agents }: Engine, agent: PreparedAgent): AgentDescription {
  const { name, description, model, conductor } = agent.definition;
  const holders = conductor?.members.flatMap((member) => agents.get(member.name) ?? []) ?? [agent];
  const tools = new Map<string, AgentDescription["tools"][number]>();
  for (const { toolbox } of holders.map(({ calls }) => calls)) {
    for (const spec of toolbox.specs) {
      const { effect, protocol } = toolbox.get(spec.name)?.tool ?? {};
      if (conductor && protocol) continue;
      tools.set(spec.name, { ...structuredClone(spec), effect: typeof effect === "string" ? effect : "varies" });
    }
  }
  return { name, description, model: model.id, tools: [...tools.values()] };
}
