import type { Limits } from "../core/agent.js";
import { messageOf, TSManusError } from "../core/errors.js";
import { imagesOf, isImageLike, MAX_IMAGES, readImage } from "../core/images.js";
import { isRecord, type JsonObject } from "../core/json.js";
import { type HistoryMessage, type Input, type Part, textOf } from "../core/messages.js";

const MAX_INPUT_CHARS = 4_000_000;
const MAX_HISTORY = 10_000;
const MAX_CONTEXT_CHARS = 100_000;
const INPUT_SHAPE =
  'The input must be a string, or a list of { type: "text", text } and { type: "image", mediaType, data } parts.';

function invalid(message: string, cause?: unknown): TSManusError {
  return new TSManusError("invalid_input", message, { cause });
}

/** A copy, so that the caller cannot change what was stored. */
export function checkInput(input: unknown): Input {
  if (typeof input !== "string" && !Array.isArray(input)) throw invalid(INPUT_SHAPE);
  const copy: Input = typeof input === "string" ? input : input.map(checkPart);
  const images = imagesOf({ role: "user", content: copy }).length;
  if (images > MAX_IMAGES) throw invalid(`The input has ${images} images; the limit is ${MAX_IMAGES}.`);
  const text = textOf(copy);
  if (text.length > MAX_INPUT_CHARS)
    throw invalid(`The input has ${text.length} characters; the limit is ${MAX_INPUT_CHARS}.`);
  if (!text.trim() && images === 0) throw invalid("The input is empty. Say what the agent should do.");
  return copy;
}

function checkPart(part: unknown, index: number): Part {
  if (isRecord(part) && part.type === "text" && typeof part.text === "string") return { type: "text", text: part.text };
  if (!isImageLike(part)) throw invalid(INPUT_SHAPE);
  const image = readImage(part);
  if (typeof image === "string") throw invalid(`Part ${index + 1} of the input cannot be used as an image: ${image}.`);
  return image;
}

/** A copy. Messages with no text are left out, since providers refuse them. */
export function checkHistory(history: unknown): HistoryMessage[] {
  const shape = 'history must be a list of { role: "user" | "assistant", text }';
  if (!Array.isArray(history)) throw invalid(`${shape}.`);
  if (history.length > MAX_HISTORY)
    throw invalid(`history has ${history.length} messages; the limit is ${MAX_HISTORY}.`);
  const messages = Array.from(history, (message: unknown, index): HistoryMessage => {
    const { role, text } = isRecord(message) ? message : ({} as Record<string, unknown>);
    if ((role === "user" || role === "assistant") && typeof text === "string") return { role, text };
    throw invalid(`${shape}. Message ${index + 1} is not.`);
  });
  const chars = messages.reduce((sum, { text }) => sum + text.length, 0);
  if (chars > MAX_INPUT_CHARS) throw invalid(`history has ${chars} characters; the limit is ${MAX_INPUT_CHARS}.`);
  return messages.filter(({ text }) => text.trim());
}

export function checkContext(context: unknown): JsonObject {
  if (!isRecord(context)) throw invalid("context must be a JSON object.");
  let text: string;
  try {
    text = JSON.stringify(context);
  } catch (cause) {
    throw invalid(`context must be JSON: ${messageOf(cause)}`, cause);
  }
  if (text.length > MAX_CONTEXT_CHARS)
    throw invalid(`context has ${text.length} characters; the limit is ${MAX_CONTEXT_CHARS}.`);
  return JSON.parse(text) as JsonObject;
}

/** A copy that survives JSON, which has no Infinity. */
export function storableLimits(limits: Limits): Limits {
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [name, Math.min(value, Number.MAX_SAFE_INTEGER)]));
}
