import { ToolOffer } from "../../context/tool-offer.js";
import type { Agent } from "../../core/agent.js";
import type { ToolSpec } from "../../core/model.js";
import { LOAD_SKILL } from "../../core/skills.js";
import type { Tool } from "../../core/tool.js";
import type { Feature } from "../feature.js";

export const SEARCH_TOOLS_ABOVE = 20;
const TOOLS_OFFERED = 12;

/** Returns `undefined` where all tools are offered. `pinned` tools are offered whatever is asked, as the protocol's are. */
export function offerFor(
  { toolSearch: settings = {} }: Agent,
  tools: readonly Tool[],
  specs: readonly ToolSpec[],
  pinned: readonly Tool[] = [],
): ToolOffer | undefined {
  if (!settings) return undefined;
  const named = [LOAD_SKILL, ...(settings.always ?? [])];
  const isPinned = (tool: Tool): boolean => !!tool.protocol || named.includes(tool.name) || pinned.includes(tool);
  const later = new Map<string, string>();
  for (const tool of tools) {
    const { name, offeredAfter } = tool;
    if (offeredAfter && !isPinned(tool) && tools.some((each) => each.name === offeredAfter))
      later.set(name, offeredAfter);
  }
  const first = tools.filter(({ name }) => !later.has(name));
  const namesOf = (chosen: readonly Tool[]): string[] => chosen.map(({ name }) => name);
  if (first.length > (settings.above ?? SEARCH_TOOLS_ABOVE))
    return new ToolOffer(specs, settings.offer ?? TOOLS_OFFERED, namesOf(first.filter(isPinned)), later);
  return later.size > 0 ? new ToolOffer(specs, undefined, namesOf(first), later) : undefined;
}

/** Shows the model only the tools that match the conversation, and a tool that finds more. */
export function toolSearch(offer: ToolOffer): Feature {
  return {
    builtIns: offer.isSearching ? [offer.finder] : [],
    async beforeReply({ state, prompter }): Promise<void> {
      prompter.newlyOffered = await offer.additions(state.offered, state.messages);
    },
    /** The host's middleware has seen every tool, so that it could take any of them out. */
    wrapRequest(call, next): ReturnType<typeof next> {
      const { tools: offered, callableTools } = call.origin.context.prompter;
      if (call.purpose !== "step" || call.tools === offered) return next(call);
      if (call.tools === callableTools) return next({ ...call, tools: offered });
      const unoffered = new Set(callableTools.slice(offered.length).map(({ name }) => name));
      return next({ ...call, tools: call.tools.filter(({ name }) => !unoffered.has(name)) });
    },
  };
}
