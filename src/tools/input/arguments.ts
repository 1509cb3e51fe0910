import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { measureJson } from "../../core/json-size.js";
import { markIntegers, markToBigInt } from "../../core/large-integers.js";

const MAX_ARGUMENT_CHARS = 4_000_000;
const MAX_ARGUMENT_DEPTH = 64;
/** More than a model can write in one reply. Each costs time in every validator. */
const MAX_ARGUMENT_VALUES = 50_000;

export type ParsedArguments =
  | { readonly value: Record<string, unknown>; readonly problem?: undefined; readonly cutOff?: undefined }
  | {
      readonly problem: string;
      readonly cutOff?: boolean;
      /** The arguments, where their only problem is an integer beyond 2^53. Some schemas can take one. */
      readonly withBigInts?: Record<string, unknown>;
    };

export const TOO_LARGE = "A number in the arguments is too large to be read exactly. Send it as a string.";

const CUT_OFF: ParsedArguments = {
  problem: "The arguments are cut off: a string or bracket is never closed. Send them whole, or split the work up.",
  cutOff: true,
};

const TOO_MANY: ParsedArguments = {
  problem: `The arguments have over ${MAX_ARGUMENT_VALUES} values. Split the work into smaller calls.`,
};

/** A string in either quotes, a comment, punctuation, a bare word, or a quote that is never closed. */
const TOKEN =
  /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|\/\/[^\n]*|\/\*.*?(?:\*\/|$)|[{}[\]:,]|[^\s{}[\]:,"']+|["']/gs;
const PYTHON_WORDS: ReadonlyMap<string, string> = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);

/** Reads what a model wrote as a call's arguments. */
export function parseArguments(text: string): ParsedArguments {
  if (text.length > MAX_ARGUMENT_CHARS) {
    return { problem: `The arguments are over ${MAX_ARGUMENT_CHARS} characters. Split the work into smaller calls.` };
  }
  let value: unknown;
  // Commas in single quotes would be miscounted, so such text is measured once it is repaired.
  if (!/^\s*\{\s*['\w]/.test(text) && hasTooMany(text)) return TOO_MANY;
  let json = text;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const repaired = repair(text);
    if (typeof repaired !== "string") return repaired;
    if (hasTooMany(repaired)) return TOO_MANY;
    json = repaired || "{}";
    try {
      value = JSON.parse(json);
    } catch {
      return { problem: `The arguments are not valid JSON (${messageOf(error)}). Send one JSON object.` };
    }
  }
  value ??= {};
  if (!isRecord(value)) return { problem: 'The arguments must be one JSON object, such as {"name": "value"}.' };
  const problem = findExcess(value, 1, /(?<![.\d])\d{16}/.test(text));
  if (problem !== TOO_LARGE) return problem ? { problem } : { value };
  const marked = markIntegers(json);
  const other = findExcess(JSON.parse(marked), 1, true);
  return other ? { problem: other } : { problem, withBigInts: JSON.parse(marked, markToBigInt) };
}

function hasTooMany(json: string): boolean {
  return json.length > MAX_ARGUMENT_VALUES && measureJson(json).values > MAX_ARGUMENT_VALUES;
}

/**
 * Respells tokens: quotes, bare keys, Python's constants, comments, trailing commas, a code fence.
 * General repair libraries also invent what is missing, which turns a cut `1000` into `10`. This adds no
 * value and no bracket, and refuses text that ends early.
 */
function repair(text: string): string | ParsedArguments {
  const tokens: string[] = [];
  let depth = 0;
  for (const [token] of withoutFence(text.trim()).matchAll(TOKEN)) {
    if (token === '"' || token === "'") return CUT_OFF;
    // A key, a colon, the value and a comma.
    if (tokens.length > 4 * MAX_ARGUMENT_VALUES) return TOO_MANY;
    if (token.startsWith("//") || token.startsWith("/*")) continue;
    const previous = tokens.at(-1) ?? "";
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") {
      if (depth === 0) continue;
      depth--;
      if (previous === ",") tokens.pop();
    }
    if (token === ":" && /^[\p{L}_$]/u.test(previous)) tokens[tokens.length - 1] = JSON.stringify(previous);
    tokens.push(/^["']/.test(token) ? requote(token) : token);
  }
  return depth > 0 ? CUT_OFF : tokens.map((token) => PYTHON_WORDS.get(token) ?? token).join(" ");
}

function withoutFence(text: string): string {
  return text.startsWith("```") ? text.replace(/^```\w*/, "").replace(/```$/, "") : text;
}

/** An escape that JSON lacks, such as the `\d` of a pattern, keeps its backslash. */
function requote(literal: string): string {
  const body = literal.slice(1, -1).replace(/\\(?:u[\da-fA-F]{4}|["'\\/bfnrt])|["\\\p{Cc}]/gu, (found) => {
    if (found === "\\'") return "'";
    return found.length > 1 ? found : JSON.stringify(found).slice(1, -1);
  });
  return `"${body}"`;
}

function findExcess(value: unknown, depth: number, hasLongDigits: boolean): string | undefined {
  if (
    typeof value === "number" &&
    (hasLongDigits ? Math.abs(value) > Number.MAX_SAFE_INTEGER : !Number.isFinite(value))
  ) {
    return TOO_LARGE;
  }
  if (typeof value !== "object" || value === null) return undefined;
  if (depth > MAX_ARGUMENT_DEPTH) return `The arguments are nested over ${MAX_ARGUMENT_DEPTH} levels deep.`;
  for (const item of Object.values(value)) {
    const problem = findExcess(item, depth + 1, hasLongDigits);
    if (problem) return problem;
  }
  return undefined;
}
