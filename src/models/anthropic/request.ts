import type { Input, Message } from "../../core/messages.js";
import type { ModelRequest, ToolSpec } from "../../core/model.js";
import type { WireHistory } from "../blocks/history.js";
import type { Block } from "../blocks/layout.js";
import { acceptableParts } from "../blocks/refusals.js";
import type { MessagesSettings } from "./model.js";

type WireBlock = Record<string, unknown>;

interface WireMessage {
  readonly role: "user" | "assistant";
  readonly content: WireBlock[];
}

export function requestBody(settings: MessagesSettings, request: ModelRequest, history: WireHistory): object {
  const { dialect, maxOutputTokens, stream = true, cache = "5m", extraBody = {} } = settings;
  const system: WireBlock[] = request.system.trim() ? [{ type: "text", text: request.system }] : [];
  const tools = request.tools.map((tool) => toolToWire(tool, history));
  const messages = messagesToWire(request.messages, history);
  if (cache) {
    // The last mark stores this prompt, and the one before finds the previous step's however many blocks lie between.
    const turns = messages.filter(({ role }) => role === "user").slice(-2);
    for (const block of [system[0] ?? tools.at(-1), ...turns.map(({ content }) => content.at(-1))]) {
      if (block) block.cache_control = { type: "ephemeral", ...(cache === "1h" && { ttl: cache }) };
    }
  }
  return {
    model: dialect.model,
    stream,
    system: system.length > 0 ? system : undefined,
    ...extraBody,
    max_tokens: maxOutputTokens,
    ...(history.forbidsThinking(extraBody.thinking) && { thinking: undefined }),
    ...(tools.length > 0 ? { tools } : { tool_choice: undefined }),
    messages,
  };
}

/** Neighbours of one role are joined, which puts a turn's results into one message, ahead of any text. */
function messagesToWire(messages: readonly Message[], history: WireHistory): WireMessage[] {
  const wire: WireMessage[] = [];
  for (const message of messages) {
    const role = message.role === "assistant" ? "assistant" : "user";
    const content = contentOf(message, history);
    const last = wire.at(-1);
    if (last?.role === role) last.content.push(...content);
    else wire.push({ role, content });
  }
  return wire;
}

function contentOf(message: Message, history: WireHistory): WireBlock[] {
  if (message.role === "assistant") return history.blocks(message).flatMap((block) => blockToWire(block, history));
  if (message.role === "user") return partsToWire(message.content);
  const content = partsToWire([{ type: "text", text: message.content }, ...(message.images ?? [])]);
  return [
    {
      type: "tool_result",
      tool_use_id: history.resultId(message.callId),
      content,
      ...(message.isError && { is_error: true }),
    },
  ];
}

function partsToWire(input: Input): WireBlock[] {
  return acceptableParts(input).map((part) =>
    part.type === "text"
      ? { type: "text", text: part.text }
      : { type: "image", source: { type: "base64", media_type: part.mediaType, data: part.data } },
  );
}

function blockToWire(block: Block, history: WireHistory): WireBlock[] {
  if (block.kind === "call") return [{ type: "tool_use", ...history.call(block.call) }];
  if (block.kind === "text") return [{ type: "text", text: block.text }];
  const { signature, data } = block.seal ?? {};
  if (data) return [{ type: "redacted_thinking", data }];
  // Thinking that was cut off has no signature.
  return signature ? [{ type: "thinking", thinking: block.text, signature }] : [];
}

function toolToWire({ name, description, parameters }: ToolSpec, history: WireHistory): WireBlock {
  return { name: history.wireName(name), description, input_schema: parameters };
}
