import { imagesOf } from "../core/images.js";
import { type Message, textOf } from "../core/messages.js";
import type { ModelRequest, ToolSpec } from "../core/model.js";

const MESSAGE_OVERHEAD = 4;
const CALL_OVERHEAD = 8;
/** Providers scale an image down to about this many. */
const IMAGE_TOKENS = 1_500;

/**
 * Tokens for a UTF-16 unit of each kind, and the ranges of units that are of that kind. A later range overrides an
 * earlier one. Fitted to lie a little above the highest of o200k, Qwen and DeepSeek: see bench/tokens.
 */
const KINDS = {
  other: [1.1, "\u0000-\uffff"],
  punctuation: [0.88, "!-~"],
  lower: [0.155, "a-z"],
  upper: [0.65, "A-Z"],
  digit: [0.92, "0-9"],
  space: [0.36, " - \t-\t"],
  newline: [1.15, "\n-\n\r-\r"],
  accented: [0.9, "\u00c0-\u036f"],
  cyrillic: [0.29, "\u0400-\u052f"],
  script: [0.7, "\u0370-\u03ff\u0530-\u1fff\u3040-\u30ff\uac00-\ud7ff"],
  han: [0.78, "\u4e00-\u9fff"],
  surrogate: [1, "\ud800-\udfff"],
} as const;
type Kind = keyof typeof KINDS;

/** Tokens for a unit after one of a given kind, where that differs: runs merge, and ids break at each change of kind. */
const AFTER: { readonly [previous in Kind]?: { readonly [next in Kind]?: number } } = {
  punctuation: { punctuation: 0.23, newline: 0.4 },
  lower: { upper: 1.6, digit: 1.6 },
  upper: { upper: 0.25, digit: 1.6 },
  digit: { lower: 0.85, upper: 1.35, punctuation: 1.4 },
  space: { space: 0.08, digit: 1.4 },
  newline: { newline: 0.4 },
};

const KIND_NAMES = Object.keys(KINDS) as Kind[];
const KIND_COUNT = KIND_NAMES.length;
const KIND_OF_UNIT = new Uint8Array(0x10000);
for (const [kind, [, ranges]] of Object.values(KINDS).entries()) {
  for (let at = 0; at < ranges.length; at += 3) {
    KIND_OF_UNIT.fill(kind, ranges.charCodeAt(at), ranges.charCodeAt(at + 2) + 1);
  }
}
const PAIR_TOKENS = Float64Array.from(
  KIND_NAMES.flatMap((previous) => KIND_NAMES.map((next) => AFTER[previous]?.[next] ?? KINDS[next][0])),
);

/** A fractional estimate. The pieces of a streamed text add up to about the estimate for the whole. */
export function estimateText(text: string): number {
  let tokens = 0;
  let previous = 0;
  for (let index = 0; index < text.length; index++) {
    const kind = KIND_OF_UNIT[text.charCodeAt(index)] as number;
    tokens += PAIR_TOKENS[previous * KIND_COUNT + kind] as number;
    previous = kind;
  }
  return tokens;
}

export function estimateMessage(message: Message): number {
  if (message.role !== "assistant") {
    return MESSAGE_OVERHEAD + estimateText(textOf(message.content)) + imagesOf(message).length * IMAGE_TOKENS;
  }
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
