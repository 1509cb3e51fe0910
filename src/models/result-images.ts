import type { Part, ToolMessage } from "../core/messages.js";

/**
 * Most providers take no image inside a result. These parts go into a user message that follows all the results of
 * the turn. `position` counts those from 0.
 */
export function resultImages({ images = [] }: ToolMessage, position: number, wireName: string): Part[] {
  if (images.length === 0) return [];
  return [{ type: "text", text: `Images in the result of call ${position + 1} (${wireName}):` }, ...images];
}
