import { isRecord, type JsonObject } from "../../core/json.js";
import type { AssistantMessage, ToolCall } from "../../core/messages.js";

/**
 * One block of a reply, in `echo`. Its words are the next `length` characters of the message's text or reasoning, or
 * its call is the next one. `seal` is what the provider wants back with it. Journals hold this, so it may only grow.
 */
export type Slot = { kind: "text" | "reasoning" | "call"; length: number; seal?: JsonObject };

/** Whose blocks these are. Only that model can verify their seals. */
export interface Author {
  /** The key in `echo`. */
  readonly provider: string;
  readonly model: string;
}

export type Block =
  | { readonly kind: "text" | "reasoning"; readonly text: string; readonly seal?: JsonObject }
  | { readonly kind: "call"; readonly call: ToolCall; readonly seal?: JsonObject };

/** Empty for a message that another model wrote. */
export function slotsOf({ echo }: AssistantMessage, { provider, model }: Author): readonly Slot[] {
  const own = echo?.[provider];
  return isRecord(own) && own.model === model && Array.isArray(own.blocks) ? (own.blocks as Slot[]) : [];
}

/** A message's blocks in their first order. Reasoning that has no slot, or was changed since, is left out. */
export function blocksOf(message: AssistantMessage, slots: readonly Slot[]): Block[] {
  const words = { text: message.text, reasoning: message.reasoning ?? "" };
  const isIntact = (kind: "text" | "reasoning"): boolean =>
    slots.reduce((sum, slot) => sum + (slot.kind === kind ? slot.length : 0), 0) === words[kind].length;
  const intact = { text: isIntact("text"), reasoning: isIntact("reasoning") };
  const used = { text: 0, reasoning: 0, call: 0 };
  const blocks: Block[] = [];
  for (const { kind, length, seal } of slots) {
    if (kind === "call") {
      const call = message.calls[used.call++];
      if (call) blocks.push({ kind, call, seal });
    } else if (intact[kind]) {
      blocks.push({ kind, text: words[kind].slice(used[kind], used[kind] + length), seal });
      used[kind] += length;
    }
  }
  for (const call of message.calls.slice(used.call)) blocks.push({ kind: "call", call });
  if (!intact.text) {
    const firstCall = blocks.findIndex(({ kind }) => kind === "call");
    blocks.splice(firstCall < 0 ? blocks.length : firstCall, 0, { kind: "text", text: message.text });
  }
  // Providers refuse a blank block of text, and a turn with neither text nor calls.
  const filled = blocks.filter((block) => block.kind !== "text" || block.text.trim());
  return filled.every(({ kind }) => kind === "reasoning") ? [...filled, { kind: "text", text: "(no reply)" }] : filled;
}
