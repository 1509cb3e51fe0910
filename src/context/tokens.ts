import { type Message, textOf } from "../core/messages.js";
import type { ModelRequest, ToolSpec } from "../core/model.js";

const MESSAGE_OVERHEAD = 4;
const CALL_OVERHEAD = 8;

/** Tokens for each ASCII character. */
const ASCII_WEIGHTS = Float32Array.from({ length: 128 }, (_, code) => {
  const char = String.fromCharCode(code);
  if (/[a-z]/.test(char)) return 0.22;
  if (/[A-Z]/.test(char)) return 0.55;
  if (/\d/.test(char)) return 0.9;
  return char === " " ? 0.15 : 0.6;
});

/** An estimate that adds up: pieces of a text sum to the estimate for the whole. */
export function estimateText(text: string): number {
  let tokens = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    tokens += code < 128 ? (ASCII_WEIGHTS[code] as number) : code < 0x2e80 ? 0.5 : 0.8;
  }
  return tokens;
}

export function estimateMessage(message: Message): number {
  if (message.role !== "assistant") return MESSAGE_OVERHEAD + estimateText(textOf(message.content));
  const calls = message.calls.reduce(
    (sum, call) => sum + CALL_OVERHEAD + estimateText(call.name) + estimateText(call.arguments),
    0,
  );
  return MESSAGE_OVERHEAD + calls + estimateText(message.text) + estimateText(message.reasoning ?? "");
}

const toolEstimates = new WeakMap<readonly ToolSpec[], number>();

export function estimateTools(tools: readonly ToolSpec[]): number {
  const tokens = toolEstimates.get(tools) ?? (tools.length > 0 ? estimateText(JSON.stringify(tools)) : 0);
  toolEstimates.set(tools, tokens);
  return tokens;
}

export function estimatePrompt({
  system,
  messages,
  tools,
}: Pick<ModelRequest, "system" | "messages" | "tools">): number {
  return messages.reduce((sum, message) => sum + estimateMessage(message), estimateText(system) + estimateTools(tools));
}
