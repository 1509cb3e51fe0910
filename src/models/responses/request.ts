import type { Message, Part } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import type { WireHistory } from "../blocks/history.js";
import type { Block } from "../blocks/layout.js";
import { acceptableParts } from "../blocks/refusals.js";
import { effortFields } from "../openai/dialect.js";
import { objectText } from "../openai/transcript.js";
import { withImagesAfterResults } from "../result-images.js";
import type { ModelSettings } from "../settings.js";

/** What a request asks for beside the answer: a readable summary of the reasoning, and all of it in encrypted form. */
export type Extra = "summary" | "encrypted";

export function requestBody(
  settings: ModelSettings,
  request: ModelRequest,
  history: WireHistory,
  extras: readonly Extra[],
): object {
  const { dialect, stream = true, temperature, maxOutputTokens, reasoningEffort, extraBody } = settings;
  const summary = extras.includes("summary") ? { summary: "auto" } : undefined;
  const tools = request.tools.map(({ name, description, parameters }) => ({
    type: "function",
    name: history.wireName(name),
    description,
    parameters,
    // Otherwise the API makes every optional argument a required one.
    strict: false,
  }));
  const messages = withImagesAfterResults(request.messages, (name) => history.wireName(name));
  return {
    model: dialect.model,
    stream,
    store: false,
    include: extras.includes("encrypted") ? ["reasoning.encrypted_content"] : undefined,
    temperature,
    max_output_tokens: maxOutputTokens,
    reasoning: summary,
    ...effortFields(dialect, reasoningEffort, (effort) => ({ reasoning: { effort, ...summary } })),
    ...dialect.fieldsFor?.(dialect.model),
    ...extraBody,
    instructions: request.system.trim() ? request.system : undefined,
    ...(tools.length > 0 ? { tools } : { tool_choice: undefined, parallel_tool_calls: undefined }),
    input: messages.flatMap((message) => itemsOf(message, history)),
  };
}

function itemsOf(message: Message, history: WireHistory): object[] {
  if (message.role === "assistant") return history.blocks(message).flatMap((block) => blockToWire(block, history));
  if (message.role === "user") {
    return [{ type: "message", role: "user", content: acceptableParts(message.content).map(partToWire) }];
  }
  const output = message.content.trim() ? message.content : "(empty)";
  return [{ type: "function_call_output", call_id: history.resultId(message.callId), output }];
}

function partToWire(part: Part): object {
  if (part.type === "text") return { type: "input_text", text: part.text };
  return { type: "input_image", detail: "auto", image_url: `data:${part.mediaType};base64,${part.data}` };
}

/** Only reasoning keeps its item's id. The server would look any other up in a store that does not have it. */
function blockToWire(block: Block, history: WireHistory): object[] {
  if (block.kind === "call") {
    const { id, name } = history.call(block.call);
    return [{ type: "function_call", call_id: id, name, arguments: objectText(block.call.arguments) }];
  }
  if (block.kind === "text") return [{ type: "message", role: "assistant", content: block.text, ...block.seal }];
  const summary = block.text ? [{ type: "summary_text", text: block.text }] : [];
  return block.seal ? [{ type: "reasoning", summary, ...block.seal }] : [];
}
