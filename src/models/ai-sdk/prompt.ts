import type { Input, Part, ToolMessage } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import type { WireHistory } from "../blocks/history.js";
import type { Block } from "../blocks/layout.js";
import { acceptableParts } from "../blocks/refusals.js";
import { resultImages } from "../result-images.js";

/** A request's messages as the AI SDK's specification has them. `version` is the specification's. */
export function promptOf({ system, messages }: ModelRequest, history: WireHistory, version: string): object[] {
  const prompt: object[] = system.trim() ? [{ role: "system", content: system }] : [];
  const addUser = (input: Input): void => {
    prompt.push({ role: "user", content: acceptableParts(input).map((part) => partOf(part, version)) });
  };
  let results: ToolMessage[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") {
      prompt.push({ role: "assistant", content: history.blocks(message).map((block) => blockOf(block, history)) });
    } else if (message.role === "user") {
      addUser(message.content);
    } else {
      results.push(message);
      if (messages[index + 1]?.role === "tool") continue;
      prompt.push({ role: "tool", content: results.map((result) => resultOf(result, history)) });
      // Many providers would write an image inside a result out as text.
      const images = results.flatMap((result, position) =>
        resultImages(result, position, history.wireName(result.name)),
      );
      if (images.length > 0) addUser(images);
      results = [];
    }
  }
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
