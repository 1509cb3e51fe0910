import { imagesOf } from "./images.js";
import { type Message, ownText, type Part, textOf, type UserMessage } from "./messages.js";

/**
 * A part of the history that is left out of the prompt, since a provider refused it. A line of text stands in its
 * place, and the journal keeps the original. What is `new` follows the last reply, so no provider has yet taken it.
 * `output` is what tools and the runtime wrote; `unanswered` is what people wrote in earlier runs and got no reply to.
 */
export type Withheld = "new_images" | "images" | "new_output" | "unanswered" | "last_reply" | "output" | "history";

const REFUSED = "left out: the model's provider refused it";
const NO_IMAGE = `[An image is ${REFUSED}. You have not seen it; say so if it matters.]`;
const NO_MESSAGE = `[A message is ${REFUSED}.]`;
const NO_BRIEFING = `[A note about this request is ${REFUSED}.]`;
const NO_RESULT = `[The call ran, and must not be repeated. Its result is ${REFUSED}, or another result with it.]`;
const NO_ERROR = `[The call did not succeed. The reason is ${REFUSED}, or another result with it.]`;

/** Messages that stay the same keep their identity. `inputAt` is where the current run's input is, whose words stay. */
export function withhold(messages: readonly Message[], inputAt: number, parts: readonly Withheld[]): Message[] {
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  function without(message: Message, index: number, part: Withheld): Message {
    const isNew = index > lastReply;
    switch (part) {
      case "new_images":
      case "images":
        return isNew || part === "images" ? withoutImages(message) : message;
      case "new_output":
      case "output":
        return isNew || part === "output" ? withoutOutput(message) : message;
      case "unanswered":
        return isNew && index < inputAt && isFromPerson(message) ? blank(message) : message;
      case "last_reply":
        return index === lastReply ? blank(message) : message;
      case "history":
        return index < inputAt ? blank(message) : message;
    }
  }
  return messages.map((message, index) => parts.reduce((kept, part) => without(kept, index, part), message));
}

/** The history for the run after one that ended in a refusal. People's last words are blamed, or else the last results. */
export function afterRefusal(messages: readonly Message[]): Message[] {
  const unanswered = withhold(messages, messages.length, ["unanswered"]);
  return isSame(unanswered, messages) ? withhold(messages, messages.length, ["new_output"]) : unanswered;
}

export function isSame(first: readonly Message[], second: readonly Message[]): boolean {
  return first.every((message, index) => message === second[index]);
}

function isFromPerson(message: Message): boolean {
  return message.role === "user" && !message.fromRuntime;
}

function withoutImages(message: Message): Message {
  if (message.role === "assistant" || imagesOf(message).length === 0) return message;
  if (message.role === "tool")
    return { ...message, content: `${message.content}\n${NO_IMAGE}`.trim(), images: undefined };
  const kept = (message.content as readonly Part[]).filter(({ type }) => type === "text");
  return { ...message, content: [...kept, { type: "text", text: NO_IMAGE }] };
}

function withoutOutput(message: Message): Message {
  if (message.role === "assistant") return message;
  return message.role === "user" && !message.fromRuntime ? withoutBriefing(message) : blank(message);
}

function withoutBriefing(message: UserMessage): Message {
  const { content, briefedAt } = message;
  if (briefedAt === undefined || textOf(content).endsWith(NO_BRIEFING)) return message;
  if (typeof content === "string") return { ...message, content: `${ownText(message)}\n\n${NO_BRIEFING}` };
  const briefing = content.findLastIndex((part) => part.type === "text" && part.text !== NO_IMAGE);
  return { ...message, content: [...content.slice(0, briefing), { type: "text", text: NO_BRIEFING }] };
}

/** Calls keep their place, since each result needs its call. */
function blank(message: Message): Message {
  if (message.role === "assistant") {
    const calls = message.calls.map((call) => ({ ...call, arguments: "{}" }));
    return message.text === NO_MESSAGE ? message : { role: "assistant", text: NO_MESSAGE, calls };
  }
  const content = message.role === "user" ? NO_MESSAGE : message.isError ? NO_ERROR : NO_RESULT;
  if (message.content === content) return message;
  return message.role === "user"
    ? { role: "user", content, fromRuntime: true }
    : { ...message, content, images: undefined };
}
