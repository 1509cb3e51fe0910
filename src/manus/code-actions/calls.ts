import { isRecord } from "../../core/json.js";
import type { ToolCall } from "../../core/messages.js";
import type { ToolSpec } from "../../core/model.js";
import { parseJson } from "../../models/parse-json.js";
import { type Block, PYTHON_TAGS } from "./blocks.js";

export const PYTHON = "python_execute";

/** An answer may show a `bash` block for the user to run, so that tag is never an action. */
const NEVER_A_TAG: readonly string[] = ["bash"];

/** The tool that a block with this tag calls. */
export function toolFor(tag: string, tools: readonly ToolSpec[]): ToolSpec | undefined {
  const wanted = PYTHON_TAGS.includes(tag) ? PYTHON : tag;
  return NEVER_A_TAG.includes(wanted) ? undefined : tools.find(({ name }) => name.toLowerCase() === wanted);
}

/** The argument that a block's plain text stands for: the tool's only required one, if that is text. */
export function textArgument({ parameters: { required, properties } }: ToolSpec): string | undefined {
  const [name, another] = Array.isArray(required) ? required : [];
  if (typeof name !== "string" || another !== undefined || !isRecord(properties)) return undefined;
  const property = properties[name];
  return isRecord(property) && property.type === "string" ? name : undefined;
}

/** Python blocks that follow each other are one program, so that the later ones do not run after an error. */
export function callsOf(blocks: readonly Block[], tools: readonly ToolSpec[]): ToolCall[] {
  const actions: { tool: ToolSpec; body: string }[] = [];
  for (const { tag, body } of blocks) {
    const tool = toolFor(tag, tools) as ToolSpec;
    const last = actions.at(-1);
    if (tool.name === PYTHON && last?.tool === tool) last.body += `\n${body}`;
    else actions.push({ tool, body });
  }
  return actions.map(({ tool, body }, index) => {
    const name = textArgument(tool);
    const isText = name && (tool.name === PYTHON || !body.trimStart().startsWith("{"));
    const text = tool.name === PYTHON ? body : body.trim();
    return { id: `call_${index + 1}`, name: tool.name, arguments: isText ? JSON.stringify({ [name]: text }) : text };
  });
}

export function blockOf(call: ToolCall): Block {
  const input = call.name === PYTHON ? parseJson(call.arguments) : undefined;
  return isRecord(input) && typeof input.code === "string"
    ? { tag: "python", body: input.code }
    : { tag: call.name, body: call.arguments };
}
