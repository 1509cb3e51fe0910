import type { Message, ToolCall } from "../core/messages.js";

/** Why a provider would refuse these messages, if it would: each call needs its result straight after it, in order. */
export function findMalformation(messages: readonly Message[]): string | undefined {
  let unanswered: ToolCall[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "tool") {
      if (unanswered.shift()?.id !== message.callId) return `message ${index + 1} is a result without its call`;
    } else if (unanswered.length > 0) {
      return `the call of ${unanswered[0]?.name} before message ${index + 1} has no result`;
    } else if (message.role === "assistant") {
      if (!message.text.trim() && message.calls.length === 0) return `message ${index + 1} is empty`;
      unanswered = [...message.calls];
    }
  }
  if (unanswered.length > 0) return `the last call of ${unanswered[0]?.name} has no result`;
  if (messages[0]?.role !== "user") return "the first message is not the user's";
  return messages.at(-1)?.role === "assistant" ? "the last message is the model's own" : undefined;
}
