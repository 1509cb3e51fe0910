import type { Message, Part, ToolMessage } from "../core/messages.js";

/**
 * Most providers take no image inside a result. These parts go into a user message that follows all the results of
 * the turn. `position` counts those from 0.
 */
export function resultImages({ images = [] }: ToolMessage, position: number, wireName: string): Part[] {
  if (images.length === 0) return [];
  return [{ type: "text", text: `Images in the result of call ${position + 1} (${wireName}):` }, ...images];
}

/** The messages, with that user message after each turn whose results have images. */
export function withImagesAfterResults(messages: readonly Message[], wireName: (name: string) => string): Message[] {
  let results: ToolMessage[] = [];
  return messages.flatMap((message, index): Message[] => {
    if (message.role !== "tool") return [message];
    results.push(message);
    if (messages[index + 1]?.role === "tool") return [message];
    const content = results.flatMap((result, position) => resultImages(result, position, wireName(result.name)));
    results = [];
    return content.length > 0 ? [message, { role: "user", content }] : [message];
  });
}
