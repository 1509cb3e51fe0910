import { CITATION_INSTRUCTIONS } from "../context/citations.js";
import { readOutputTool } from "../context/read-output.js";
import { estimateText } from "../context/tokens.js";
import { ToolOffer } from "../context/tool-offer.js";
import { type Agent, defineAgent } from "../core/agent.js";
import { defineTool } from "../core/define-tool.js";
import { TSManusError } from "../core/errors.js";
import type { Middleware, ModelCall } from "../core/extension.js";
import type { AgentMemory } from "../core/memory.js";
import type { Model, ModelReply } from "../core/model.js";
import type { Store } from "../core/store.js";
import type { ToolDefinition } from "../core/tool.js";
import { handOverTool } from "../tools/ask-human.js";
import { type AnswerForm, answerForm, FINAL_ANSWER_INSTRUCTIONS } from "../tools/final-answer.js";
import { createGuards } from "../tools/guards/index.js";
import type { CallSettings } from "../tools/host.js";
import { Toolbox } from "../tools/toolbox.js";
import type { RuntimeOptions } from "../runtime/api.js";

export const SEARCH_TOOLS_ABOVE = 20;
const TOOLS_OFFERED = 12;

/** An agent with everything worked out that does not depend on the run. */
export interface PreparedAgent {
  readonly definition: Agent;
  /** The definition's, on this runtime's store. */
  readonly memory?: AgentMemory;
  /** The host listed it. Others are reached only through a team or a tool, and cannot be started. */
  readonly isListed: boolean;
  /** For its own model. */
  readonly system: string;
  /** The same without that model's `systemPrompt`. */
  readonly brief: string;
  readonly systemTokens: number;
  /** Present where there are too many tools to offer them all. */
  readonly offer?: ToolOffer;
  readonly answerForm?: AnswerForm;
  /** It has a tool that may act on the outside world or run code. */
  readonly hasRiskyTools: boolean;
  readonly modelMiddleware: readonly Middleware<ModelCall, ModelReply>[];
  readonly calls: CallSettings;
}

export function prepareAgents(
  { agents, unlisted = [], extensions = [], policy = {}, services = {} }: RuntimeOptions,
  store: () => Store,
): Map<string, PreparedAgent> {
  const shared = {
    policy,
    services,
    guards: createGuards(),
    middleware: extensions.flatMap((each) => each.wrapTool?.bind(each) ?? []),
  };
  const modelMiddleware = extensions.flatMap((each) => each.wrapModel?.bind(each) ?? []);
  const extraTools = extensions.flatMap((each) => each.tools ?? []);
  for (const tool of extraTools) defineTool(tool as ToolDefinition);
  const readOutput = readOutputTool(store);
  const ready = new Map<string, PreparedAgent>();
  const memories = new Map<AgentMemory, AgentMemory>();
  const all = new Set([...agents, ...unlisted]);
  for (const definition of all) {
    const {
      name,
      model,
      instructions,
      tools: ownTools = [],
      memory: ownMemory,
      citations,
      output,
      fallback,
      toolSearch = {},
      parallelTools = true,
    } = defineAgent(definition);
    if (ready.has(name)) throw new TSManusError("invalid_config", `Two agents are named "${name}". Rename one.`);
    for (const member of definition.conductor?.members ?? []) all.add(member);
    if (ownMemory && !memories.has(ownMemory)) memories.set(ownMemory, ownMemory.forStore?.(store()) ?? ownMemory);
    const memory = ownMemory && memories.get(ownMemory);
    const form = output && answerForm(name, output);
    const tools = [...ownTools, ...(memory?.tools ?? []), ...extraTools, ...(form ? [form.tool] : [])];
    for (const { agent } of tools) if (agent) all.add(agent);
    const outsider = tools.find(
      (tool) => !tool.protocol && policy.allowTools && !policy.allowTools.includes(tool.name),
    );
    if (outsider) {
      throw new TSManusError(
        "invalid_config",
        `Agent "${name}" has the tool "${outsider.name}", which policy.allowTools does not list.`,
      );
    }
    const brief = paragraphs(instructions, citations && CITATION_INSTRUCTIONS, form && FINAL_ANSWER_INSTRUCTIONS);
    const system = paragraphs(model.systemPrompt, brief);
    const toolbox = new Toolbox(name, tools);
    const hasTooMany = toolSearch && tools.length > (toolSearch.above ?? SEARCH_TOOLS_ABOVE);
    const { always = [] } = toolSearch || {};
    const pinned = tools.flatMap((tool) =>
      tool.protocol || always.includes(tool.name) || memory?.tools.includes(tool) ? tool.name : [],
    );
    const offer = hasTooMany ? new ToolOffer(toolbox.specs, toolSearch.offer ?? TOOLS_OFFERED, pinned) : undefined;
    toolbox.addBuiltIn(readOutput);
    if (fallback?.handOver) toolbox.addBuiltIn(handOverTool());
    if (offer) toolbox.addBuiltIn(offer.finder);
    const calls = { ...shared, toolbox, parallel: parallelTools };
    ready.set(name, {
      definition,
      memory,
      isListed: agents.includes(definition),
      system,
      brief,
      systemTokens: estimateText(system),
      offer,
      answerForm: form,
      hasRiskyTools: tools.some(({ effect, agent }) => agent || (effect !== "read" && effect !== "write")),
      modelMiddleware,
      calls,
    });
  }
  return ready;
}

export function systemFor({ definition, system, brief }: PreparedAgent, model: Model = definition.model): string {
  return model === definition.model ? system : paragraphs(model.systemPrompt, brief);
}

function paragraphs(...texts: readonly (string | false | undefined)[]): string {
  return texts.filter(Boolean).join("\n\n");
}

export function unknownAgent(
  name: string,
  agents: ReadonlyMap<string, PreparedAgent>,
  consequence: string = "",
): TSManusError {
  const known = [...agents].flatMap(([known, { isListed }]) => (isListed ? known : [])).join(", ") || "none";
  return new TSManusError(
    "unknown_agent",
    `This runtime has no agent named "${name}" (it has: ${known}).${consequence}`,
  );
}
