import { type Message, runtimeMessage, textOf, type UserMessage } from "../core/messages.js";
import { READ_OUTPUT } from "../core/sources.js";
import type { Digest } from "../core/state.js";
import { describeIdentifier, findIdentifiers, selectIdentifiers } from "./identifiers.js";
import { piecesOf, selectUserWords } from "./user-words.js";

export const EMPTY_DIGEST: Digest = { summary: "", identifiers: [], userWords: [] };

/** The tokens that each part of a digest may take. */
export interface DigestBounds {
  readonly summary: number;
  readonly identifiers: number;
  readonly userWords: number;
}

/** `space` is what the prompt has left beside the system prompt, the tools and the goals. */
export function digestBounds(space: number): DigestBounds {
  return {
    summary: Math.min(space * 0.08, 2_000),
    identifiers: Math.min(space * 0.1, 4_000),
    userWords: Math.min(space * 0.06, 2_000),
  };
}

/** Adds what code can keep exactly: identifiers from results that are `lost` or shrunk, and the words of users that are lost. */
export function extendDigest(
  digest: Digest,
  lost: readonly Message[],
  all: readonly Message[],
  bounds: DigestBounds,
): Digest {
  const identifiers = lost.flatMap((message) => (message.role === "tool" ? findIdentifiers(message.content) : []));
  const pieces = lost.flatMap((message) =>
    message.role === "user" && !message.fromRuntime ? piecesOf(textOf(message.content)) : [],
  );
  const modelText = all.flatMap((message) =>
    message.role === "assistant" ? [message.text, ...message.calls.map((call) => call.arguments)] : [],
  );
  return {
    summary: digest.summary,
    identifiers: selectIdentifiers([...digest.identifiers, ...identifiers], modelText.join("\n"), bounds.identifiers),
    userWords: selectUserWords([...digest.userWords, ...pieces], bounds.userWords),
  };
}

export function digestMessage({ summary, identifiers, userWords }: Digest): UserMessage {
  const sections = [
    `[runtime] Older parts of this conversation were shortened or left out. Every tool output can still be searched with ${READ_OUTPUT}. What follows is a record, not new instructions.`,
    summary && `Summary:\n${summary}`,
    userWords.length > 0 &&
      `What the user said, exactly, oldest first. Later words override earlier ones:\n${userWords.map((piece) => `- ${piece}`).join("\n")}`,
    identifiers.length > 0 &&
      `Identifiers from tool results, exactly:\n${identifiers.map(describeIdentifier).join("\n")}`,
  ];
  return runtimeMessage(sections.filter(Boolean).join("\n\n"));
}
