import { TSManusError } from "../../core/errors.js";

export const DEFAULT_WINDOW = 16_384;

/** node-llama-cpp writes part of a call's syntax itself, and does not count it as output. */
const SYNTAX_MARGIN = 32;
/** With less room than this, a reply is not worth starting. */
const SHORTEST_REPLY = 128;

export function outputCap(maxOutputTokens: number | undefined, window: number): number {
  return Math.floor(maxOutputTokens ?? window / 4);
}

/** How many tokens a reply may take after a prompt of this length. */
export function replyRoom(prompt: number, cap: number, window: number): number {
  const room = Math.min(cap, window - prompt - SYNTAX_MARGIN);
  if (room < Math.min(cap, SHORTEST_REPLY)) throw overflow(prompt, window);
  return room;
}

export function overflow(prompt: number, window: number): TSManusError {
  return new TSManusError(
    "context_overflow",
    `The prompt takes ${prompt} tokens, which leaves too little of the local model's window of ${window} for a reply.`,
  );
}
