import { imagesOf } from "../../core/images.js";
import { type Message, textOf } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import type { WireHistory } from "../blocks/history.js";
import type { ModelDialect } from "../openai/dialect.js";
import { ownEcho } from "../openai/echo.js";
import { fieldsOf } from "../parse-json.js";
import { withImagesAfterResults } from "../result-images.js";
import type { OllamaSettings } from "./model.js";

export function requestBody(settings: OllamaSettings, request: ModelRequest, history: WireHistory): object {
  const { dialect, facts, stream = true, contextWindow, temperature, maxOutputTokens, extraBody = {} } = settings;
  const effort = settings.reasoningEffort;
  const tools = request.tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name: history.wireName(name), description, parameters },
  }));
  const messages = withImagesAfterResults(request.messages, (name) => history.wireName(name));
  return {
    model: dialect.model,
    stream,
    // Most models have a switch, and a few have levels.
    think: effort && (facts.efforts ? effort : effort !== "none"),
    // By default it drops old messages from a long prompt, and old tokens during a long reply, without a word.
    truncate: false,
    shift: false,
    ...extraBody,
    options: { num_ctx: contextWindow, num_predict: maxOutputTokens, temperature, ...fieldsOf(extraBody.options) },
    tools: tools.length > 0 ? tools : undefined,
    messages: [
      ...(request.system.trim() ? [{ role: "system", content: request.system }] : []),
      ...messages.map((message) => messageToWire(message, dialect, history)),
    ],
  };
}

function messageToWire(message: Message, dialect: ModelDialect, history: WireHistory): object {
  if (message.role === "tool") {
    const { content, name, callId } = message;
    return { role: "tool", content, tool_name: history.wireName(name), tool_call_id: history.resultId(callId) };
  }
  if (message.role === "user") {
    const images = imagesOf(message).map(({ data }) => data);
    return { role: "user", content: textOf(message.content), ...(images.length > 0 && { images }) };
  }
  const calls = history.blocks(message).flatMap((block) => (block.kind === "call" ? history.call(block.call) : []));
  return {
    role: "assistant",
    content: message.text || (calls.length > 0 ? "" : "(no reply)"),
    thinking: ownEcho(dialect, message)?.reasoningField && message.reasoning,
    ...(calls.length > 0 && {
      tool_calls: calls.map(({ id, name, input }, index) => ({ id, function: { index, name, arguments: input } })),
    }),
  };
}
