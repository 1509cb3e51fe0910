import type { Part, ToolMessage } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import type { WireHistory } from "../blocks/history.js";
import type { Block } from "../blocks/layout.js";
import { acceptableParts } from "../blocks/refusals.js";
import { withImagesAfterResults } from "../result-images.js";

const CACHE_MARK = { anthropic: { cacheControl: { type: "ephemeral" } }, bedrock: { cachePoint: { type: "default" } } };

interface WireMessage {
  readonly role: string;
  readonly content: string | object[];
  providerOptions?: object;
}

/** A request's messages as the AI SDK's specification has them. `version` is the specification's. */
export function promptOf({ system, messages }: ModelRequest, history: WireHistory, version: string): WireMessage[] {
  const prompt: WireMessage[] = system.trim() ? [{ role: "system", content: system }] : [];
  // Many providers would write an image inside a result out as text.
  for (const message of withImagesAfterResults(messages, (name) => history.wireName(name))) {
    const last = prompt.at(-1);
    if (message.role === "assistant") {
      prompt.push({ role: "assistant", content: history.blocks(message).map((block) => blockOf(block, history)) });
    } else if (message.role === "user") {
      prompt.push({ role: "user", content: acceptableParts(message.content).map((part) => partOf(part, version)) });
    } else if (last?.role === "tool") (last.content as object[]).push(resultOf(message, history));
    else prompt.push({ role: "tool", content: [resultOf(message, history)] });
  }
  return prompt;
}

/** Claude caches only up to a mark. These stand after the system prompt, the previous step's prompt and this one. */
export function withCacheMarks(prompt: WireMessage[]): WireMessage[] {
  const lastReply = prompt.findLastIndex(({ role }) => role === "assistant");
  const marked = [prompt.find(({ role }) => role === "system"), prompt[lastReply - 1], prompt.at(-1)];
  for (const message of marked) if (message) message.providerOptions = CACHE_MARK;
  return prompt;
}

function partOf(part: Part, version: string): object {
  if (part.type === "text") return { type: "text", text: part.text };
  return {
    type: "file",
    mediaType: part.mediaType,
    data: version === "v4" ? { type: "data", data: part.data } : part.data,
  };
}

function blockOf(block: Block, history: WireHistory): object {
  if (block.kind !== "call") return { type: block.kind, text: block.text, providerOptions: block.seal };
  const { id, name, input } = history.call(block.call);
  return { type: "tool-call", toolCallId: id, toolName: name, input, providerOptions: block.seal };
}

function resultOf({ callId, name, content, isError }: ToolMessage, history: WireHistory): object {
  const output = { type: isError ? "error-text" : "text", value: content.trim() ? content : "(empty)" };
  return { type: "tool-result", toolCallId: history.resultId(callId), toolName: history.wireName(name), output };
}
