import { hasCode } from "../../core/errors.js";
import { imagesOf } from "../../core/images.js";
import type { AssistantMessage, ImagePart, Input, Message, Part } from "../../core/messages.js";
import type { ModelReply, ModelRequest } from "../../core/model.js";
import { refusesReasoning } from "../http/provider-errors.js";
import { type Author, slotsOf } from "./layout.js";

/** The number is that of the message on the wire. */
const IMAGE_REFUSED = /\bmessages\.(\d+)\.content\.[\w.]{0,100}\.image\.source/;
const NO_IMAGE: Part = { type: "text", text: "[An image is left out: the provider refused it, perhaps for its size.]" };

/** Images, and messages whose reasoning was refused. They go when their session leaves memory. */
const refused = new WeakSet<Message | ImagePart>();

export function isRefused(message: AssistantMessage): boolean {
  return refused.has(message);
}

/** Without blank text, which providers refuse too. Never empty. */
export function acceptableParts(input: Input): Part[] {
  const parts: readonly Part[] = typeof input === "string" ? [{ type: "text", text: input }] : input;
  const kept = parts.flatMap((part): Part[] =>
    part.type === "text" ? (part.text.trim() ? [part] : []) : [refused.has(part) ? NO_IMAGE : part],
  );
  return kept.length > 0 ? kept : [{ type: "text", text: "(empty)" }];
}

/**
 * Two things in a history can make a provider refuse every later request: signed reasoning, which is void after a
 * summary or a change of tools or of account, and an image of too many pixels. The request is made again
 * without what was refused, and later ones leave it out too.
 */
export async function leavingOutRefused(
  author: Author,
  { messages }: ModelRequest,
  send: () => Promise<ModelReply>,
): Promise<ModelReply> {
  for (;;) {
    try {
      return await send();
    } catch (error) {
      const blamed = blamedBy(error, author, messages);
      if (blamed.every((item) => refused.has(item))) throw error;
      for (const item of blamed) refused.add(item);
    }
  }
}

function blamedBy(error: unknown, author: Author, messages: readonly Message[]): (Message | ImagePart)[] {
  if (refusesReasoning(error)) {
    return messages.filter(
      (message) => message.role === "assistant" && slotsOf(message, author).some(({ kind }) => kind === "reasoning"),
    );
  }
  if (!hasCode(error, "model_error") || error.status !== 400) return [];
  const blamed = Number(IMAGE_REFUSED.exec(error.message)?.[1]);
  let position = 0;
  return messages.flatMap((message, index) => {
    // On the wire, neighbours on one side are one message.
    if (index > 0 && (message.role === "assistant") !== (messages[index - 1]?.role === "assistant")) position++;
    return position === blamed ? imagesOf(message) : [];
  });
}
