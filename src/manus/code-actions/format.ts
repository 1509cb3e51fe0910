import type { ActionFormat, Prompt } from "../../core/agent-hooks.js";
import { imagesOf } from "../../core/images.js";
import { type Message, ownText, textOf, type UserMessage } from "../../core/messages.js";
import type { DeltaKind, ModelReply, ModelRequest, ToolSpec } from "../../core/model.js";
import { BlockReader, writeBlock } from "./blocks.js";
import { blockOf, callsOf, PYTHON, toolFor } from "./calls.js";
import { afterError, afterOutput, type Language, languageOf } from "./cues.js";
import { describeTools } from "./tool-list.js";

/** Code as the action: the model writes fenced blocks as plain text, and reads results as the user's messages. */
export const CODE_ACTIONS: ActionFormat = { encode, generate };

const NO_TOOLS: readonly ToolSpec[] = [];

function encode({ system, messages, tools }: Prompt): Prompt {
  const encoded: Message[] = [];
  let language: Language = "en";
  for (const [index, original] of messages.entries()) {
    if (original.role === "user" && !original.fromRuntime) language = languageOf(ownText(original));
    const message = asText(original, messages[index - 2], language);
    const last = encoded.at(-1);
    // Chat templates that have no tools often insist that the roles alternate.
    if (message.role === "user" && last?.role === "user") encoded[encoded.length - 1] = joined(last, message);
    else encoded.push(message);
  }
  return { system: [system, describeTools(tools)].filter(Boolean).join("\n\n"), messages: encoded, tools: NO_TOOLS };
}

/** `twoBack` is the result before a result, where each reply has one block. */
function asText(message: Message, twoBack: Message | undefined, language: Language): Message {
  if (message.role === "tool") {
    const { name, content, isError } = message;
    const heading = isError ? "Error" : "Output";
    const isRepeat = twoBack?.role === "tool" && twoBack.content === content;
    const next = isError ? afterError(isRepeat) : afterOutput(content, language);
    const text =
      name === PYTHON ? `${heading}:\n${content.trimEnd()}\n\n${next}` : `${heading} of ${name}:\n${content}`;
    return userMessage(text, [message]);
  }
  if (message.role === "user" || message.calls.length === 0) return message;
  const { text, calls } = message;
  const lead = text === "" || text.endsWith("\n") ? text : `${text}\n`;
  return { ...message, text: lead + calls.map((call) => writeBlock(blockOf(call))).join("\n"), calls: [] };
}

function joined(first: UserMessage, second: UserMessage): UserMessage {
  return userMessage(`${textOf(first.content)}\n\n${textOf(second.content)}`, [first, second]);
}

function userMessage(text: string, withImagesOf: readonly Message[]): UserMessage {
  const images = withImagesOf.flatMap(imagesOf);
  return { role: "user", content: images.length > 0 ? [{ type: "text", text }, ...images] : text };
}

async function generate<Request extends ModelRequest>(
  request: Request,
  send: (encoded: Request) => Promise<ModelReply>,
): Promise<ModelReply> {
  const { tools, onDelta } = request;
  const isAction = (tag: string): boolean => toolFor(tag, tools) !== undefined;
  let live = new BlockReader(isAction);
  function onEncodedDelta(kind: DeltaKind, delta: string): void {
    const text = kind === "text" ? live.push(delta) : delta;
    if (text) onDelta(kind, text);
    if (text.length < delta.length) onDelta("other", delta.slice(text.length));
  }
  const reply = await send({
    ...request,
    ...encode(request),
    onDelta: onEncodedDelta,
    onRestart(): void {
      live = new BlockReader(isAction);
      request.onRestart?.();
    },
    isComplete: () => live.blocks.length > 0,
  });
  const rest = live.end();
  if (rest) onDelta("text", rest);
  if (reply.message.calls.length > 0) return reply;

  const whole = new BlockReader(isAction);
  whole.push(reply.message.text);
  const closed = whole.blocks.length;
  whole.end();
  // Where the output cap cut only what followed a whole block, that block can run.
  const blocks = reply.truncated && closed > 0 ? whole.blocks.slice(0, closed) : whole.blocks;
  return {
    ...reply,
    message: { ...reply.message, text: whole.text, calls: callsOf(blocks, tools) },
    truncated: reply.truncated && closed === 0,
  };
}
