import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import { toJson } from "../../core/json.js";
import type { Part } from "../../core/messages.js";
import type { Directive, JsonSchema, Tool, ToolContext } from "../../core/tool.js";
import { PauseDirective } from "../../tools/directives.js";
import { takeBigInts } from "../../tools/input/schema.js";
import { partsOf, textIn } from "./content.js";
import type { Elicitation } from "./elicitation/elicitation.js";
import { questionText } from "./elicitation/wording.js";
import { isAboutLostReply, isAboutOutput } from "./failures.js";
import type { McpOptions, McpToolSettings } from "./options.js";
import type { CallOutcome } from "./outcome.js";
import { RESOURCE_TOOLS } from "./resources.js";
import type { McpServer } from "./server.js";

/** The protocol's usual wait for a request. */
const CALL_TIMEOUT_MS = 60_000;

export type Send = (tool: ListedTool, input: object, ctx: ToolContext) => Promise<CallOutcome>;

/** A misspelt name would silently leave a tool unguarded. Gives a warning for each that may only be stale, and throws on others. */
export function checkNames(server: McpServer, listed: readonly ListedTool[], options: McpOptions): string[] {
  const { include = [], exclude = [], overrides = {}, mayBeStale = [] } = options;
  const known = new Set(listed.map(({ name }) => name));
  return Object.entries({ include, exclude, overrides: Object.keys(overrides) }).flatMap(([option, names]) =>
    names
      .filter((name) => !known.has(name) && !server.leftOut.has(name))
      .map((name) => {
        const problem = `${option} names "${name}", which is no tool of the ${server.label}`;
        if (mayBeStale.includes(option)) return `${problem}.`;
        throw new TSManusError("invalid_config", `${problem}. It has: ${[...known].join(", ") || "none"}.`);
      }),
  );
}

export function toolsOf(server: McpServer, listed: readonly ListedTool[], options: McpOptions, send: Send): Tool[] {
  const { prefix = "", include, exclude = [], trustAnnotations, defaults, overrides = {} } = options;
  checkNames(server, listed, options);
  const byName = new Map(listed.map((tool) => [tool.name, tool]));
  const isWanted = ({ name, execution }: ListedTool): boolean =>
    (include?.includes(name) ?? execution?.taskSupport !== "required") && !exclude.includes(name);
  return [...byName.values()].filter(isWanted).map((tool) => {
    const settings = {
      description: tool.description ?? tool.name,
      effect: "external" as const,
      timeoutMs: CALL_TIMEOUT_MS,
      ...(trustAnnotations && annotated(tool)),
      ...defaults,
      ...(RESOURCE_TOOLS.includes(tool) && { effect: "read" as const }),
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
function outputOf(
  server: McpServer,
  outcome: CallOutcome,
  mayRetry: boolean,
  ctx: ToolContext,
  remark?: string,
): string | Part[] | Directive {
  if (outcome.kind === "asks") {
    const { pause, problem, wentOn } = outcome;
    const asked = pause.open[0]?.[1] as Elicitation;
    const { message, ...details } = asked;
    if (wentOn && !mayRetry) {
      const note = `[The server asked the user ${JSON.stringify(message)}, and went on without an answer.]`;
      return outputOf(server, wentOn, mayRetry, ctx, note);
    }
    const isMidway = pause.how === "restart";
    const question = questionText(asked, { label: server.label, problem, repeats: isMidway && !mayRetry });
    return new PauseDirective(question, details, toJson(pause), isMidway);
  }
  if (outcome.kind !== "answered") {
    if (outcome.kind === "lost" || (outcome.kind === "undelivered" && mayRetry)) throw new Error(outcome.reason);
    return ctx.refuse(outcome.reason);
  }
  const parts = partsOf(outcome.result, outcome.mask ?? server.mask);
  if (remark) parts.push({ type: "text", text: remark });
  const text = textIn(parts);
  if (!outcome.result.isError) return parts.some(({ type }) => type === "image") ? parts : text || "(no output)";
  if (isAboutOutput(text) || (!mayRetry && isAboutLostReply(text))) throw new Error(text);
  return ctx.refuse(text || `The ${server.label} reported an error, without a reason.`);
}
