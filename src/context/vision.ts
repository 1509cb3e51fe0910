import { imagesOf } from "../core/images.js";
import { type Message, textOf } from "../core/messages.js";
import type { Model } from "../core/model.js";

/** Providers refuse requests from about 30 MB, and with over 100 images. */
const MAX_CHARS_IN_REQUEST = 24_000_000;
const MAX_IMAGES_IN_REQUEST = 90;

/** Kept, so that such a message too has one identity from step to step. */
const stripped = new WeakMap<Message, Message>();

export function withoutImages(message: Message): Message {
  const { length } = imagesOf(message);
  if (length === 0 || message.role === "assistant") return message;
  const content = `${textOf(message.content)}\n[${length} image(s) left out: you cannot see them.]`.trimStart();
  const made = stripped.get(message) ?? { ...message, content, ...(message.role === "tool" && { images: undefined }) };
  stripped.set(message, made);
  return made;
}

/** The messages with as many of the newest images as this model can be sent. */
export function visibleTo({ vision }: Model, messages: readonly Message[]): Message[] {
  let [count, chars] = [0, 0];
  const isVisible = (message: Message): boolean => {
    for (const { data } of imagesOf(message)) [count, chars] = [count + 1, chars + data.length];
    return vision !== false && count <= MAX_IMAGES_IN_REQUEST && chars <= MAX_CHARS_IN_REQUEST;
  };
  return messages
    .toReversed()
    .map((message) => (isVisible(message) ? message : withoutImages(message)))
    .reverse();
}
