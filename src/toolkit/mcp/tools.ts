import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import type { Part } from "../../core/messages.js";
import type { JsonSchema, Tool, ToolContext } from "../../core/tool.js";
import { takeBigInts } from "../../tools/input/schema.js";
import { partsOf, textIn } from "./content.js";
import { isAboutLostReply, isAboutOutput } from "./failures.js";
import type { McpOptions, McpToolSettings } from "./options.js";
import type { CallOutcome, McpServer } from "./server.js";

/** The protocol's usual wait for a request. */
const CALL_TIMEOUT_MS = 60_000;

export type Send = (tool: ListedTool, input: object, ctx: ToolContext) => Promise<CallOutcome>;

export function toolsOf(server: McpServer, listed: readonly ListedTool[], options: McpOptions, send: Send): Tool[] {
  const { prefix = "", include, exclude = [], trustAnnotations, defaults, overrides = {} } = options;
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  // A misspelt name would silently leave a tool unguarded.
  for (const [option, names] of Object.entries({ include, exclude, overrides: Object.keys(overrides) })) {
    const unknown = names?.find((name) => !byName.has(name) && !server.leftOut.has(name));
    if (unknown === undefined) continue;
    const problem = `${option} names "${unknown}", which is no tool of the ${server.label}`;
    throw new TSManusError("invalid_config", `${problem}. It has: ${[...byName.keys()].join(", ") || "none"}.`);
  }
  const isWanted = ({ name, execution }: ListedTool): boolean =>
    (include?.includes(name) ?? execution?.taskSupport !== "required") && !exclude.includes(name);
  return [...byName.values()].filter(isWanted).map((tool) => {
    const settings = {
      description: tool.description ?? tool.name,
      effect: "external" as const,
      timeoutMs: CALL_TIMEOUT_MS,
      ...(trustAnnotations && annotated(tool)),
      ...defaults,
      ...(Object.hasOwn(overrides, tool.name) && overrides[tool.name]),
    };
    return defineTool<JsonSchema>({
      ...settings,
      name: prefix + tool.name,
      input: takeBigInts(tool.inputSchema),
      async execute(input, ctx) {
        const effect = typeof settings.effect === "function" ? settings.effect(input) : settings.effect;
        return outputOf(server, await send(tool, input, ctx), effect === "read" || !!settings.idempotent, ctx);
      },
    });
  });
}

function annotated({ annotations }: ListedTool): McpToolSettings {
  if (annotations?.readOnlyHint) return { effect: "read" };
  return annotations?.idempotentHint ? { idempotent: true } : {};
}

/** A refusal says that nothing happened. A throw leaves that open, and the runtime acts on the tool's effect. */
function outputOf(server: McpServer, outcome: CallOutcome, mayRetry: boolean, ctx: ToolContext): string | Part[] {
  if (outcome.kind !== "answered") {
    if (outcome.kind === "lost" || (outcome.kind === "undelivered" && mayRetry)) throw new Error(outcome.reason);
    return ctx.refuse(outcome.reason);
  }
  const parts = partsOf(outcome.result, server.mask);
  const text = textIn(parts);
  if (!outcome.result.isError) return parts.some(({ type }) => type === "image") ? parts : text || "(no output)";
  if (isAboutOutput(text) || (!mayRetry && isAboutLostReply(text))) throw new Error(text);
  return ctx.refuse(text || `The ${server.label} reported an error, without a reason.`);
}
