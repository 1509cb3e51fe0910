import { isImageLike } from "../../core/images.js";
import { isRecord } from "../../core/json.js";
import type { RedactionRule } from "../../core/redaction.js";
import type { Request } from "../../core/requests.js";
import { escapeRegExp, head } from "../../core/text.js";

const DEFAULT_MAX_LENGTH = 128;
const DEFAULT_REPLACEMENT = "[redacted]";

/** Within a result, a message or a request, the fields that can hold text from users, models or tools. For entries, see `ENTRY_TYPES`. */
const CONTENT_FIELDS: ReadonlySet<string> = new Set([
  ...["text", "reasoning", "arguments", "output", "shown", "note", "question", "reason", "message", "title"],
  ...["input", "context", "result", "value", "files", "content", "description", "seed", "forgedSources", "signal"],
  ...["messages", "summary", "document", "heading"],
]);

interface Rule {
  readonly pattern: RegExp;
  readonly replacement: string;
  readonly maxLength: number;
  readonly literal?: string;
}

function compile(rule: RedactionRule): Rule {
  const full: Exclude<RedactionRule, string | RegExp> =
    typeof rule === "string" || rule instanceof RegExp ? { pattern: rule } : rule;
  const { pattern, replacement = DEFAULT_REPLACEMENT, maxLength = DEFAULT_MAX_LENGTH } = full;
  if (pattern instanceof RegExp)
    return { pattern: new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, "")}g`), replacement, maxLength };
  return {
    pattern: new RegExp(escapeRegExp(pattern), "g"),
    replacement,
    maxLength: pattern.length,
    literal: pattern,
  };
}

/** One rule over a stream. It holds back as much as a match can be long, so a match split between chunks is found. */
class RuleStream {
  readonly #rule: Rule;
  /** Text already passed on, kept for `\b` and lookbehinds. */
  #before = "";
  #held = "";

  constructor(rule: Rule) {
    this.#rule = rule;
  }

  push(chunk: string, isLast: boolean): string {
    const { pattern, replacement, maxLength } = this.#rule;
    const text = this.#before + this.#held + chunk;
    let from = this.#before.length;
    let until = isLast ? text.length : head(text, Math.max(from, text.length - this.#doubtful(text))).length;
    let out = "";
    pattern.lastIndex = from;
    for (const { index, 0: found } of text.matchAll(pattern)) {
      if (index >= until) break;
      if (!isLast && index + found.length === text.length) {
        until = index;
      } else if (found) {
        out += text.slice(from, index) + replacement;
        from = index + found.length;
      }
    }
    until = Math.max(until, from);
    this.#before = text.slice(Math.max(0, until - maxLength), until);
    this.#held = text.slice(until);
    return out + text.slice(from, until);
  }

  /** How many characters at the end could be the start of a match. For a literal that is known exactly. */
  #doubtful(text: string): number {
    const { literal, maxLength } = this.#rule;
    let length = maxLength;
    while (literal !== undefined && !text.endsWith(literal.slice(0, length))) length--;
    return length;
  }
}

export type TextStream = (chunk: string, isLast: boolean) => string;

export class Redactor {
  readonly #rules: readonly Rule[];

  constructor(rules: readonly RedactionRule[] = []) {
    this.#rules = rules.map(compile);
  }

  /** The pieces that it returns add up to `text` of the pieces that it was given. */
  stream(): TextStream {
    const streams = this.#rules.map((rule) => new RuleStream(rule));
    return (chunk, isLast) => streams.reduce((text, stream) => stream.push(text, isLast), chunk);
  }

  text(text: string): string {
    return this.stream()(text, true);
  }

  /** A value with its content redacted. Fields kept for the provider are left out: they may repeat any text. */
  fields<Value>(value: Value, isAllContent: boolean = false): Value {
    return this.#rules.length === 0 ? value : (this.#walk(value, isAllContent) as Value);
  }

  /** It keeps its exact input, since an approval of redacted text would be an approval of something else. */
  request(request: Request): Request {
    if (this.#rules.length === 0) return request;
    const conversation = request.kind === "question" && request.conversation;
    return { ...request, ...this.fields({ messages: request.messages, ...(conversation && { conversation }) }) };
  }

  #walk(value: unknown, isContent: boolean): unknown {
    if (typeof value === "string") return isContent ? this.text(value) : value;
    if (Array.isArray(value)) return value.map((item) => this.#walk(item, isContent));
    if (typeof value === "number" && isContent)
      return this.text(String(value)) === String(value) ? value : this.text(String(value));
    if (!isRecord(value) || (isImageLike(value) && Object.keys(value).length === 3 && "mediaType" in value))
      return value;
    const fields = Object.entries(value).flatMap(([key, item]): [string, unknown][] => {
      if (isContent) return [[this.text(key), this.#walk(item, true)]];
      if (key === "echo") return [];
      const isCode = key === "reason" && "error" in value;
      const isCount = typeof item === "number" && "input" in value && "output" in value;
      return [[key, this.#walk(item, CONTENT_FIELDS.has(key) && !isCode && !isCount)]];
    });
    return Object.fromEntries(fields);
  }
}
