import { parseJson } from "../parse-json.js";

const FIELDS = ["content", "reasoning_content", "reasoning"] as const;
/** After this many shapes in a row that never came again, the server evidently varies its chunks. */
const MOST_MISSES = 4;
/** A JSON string that stands for itself. */
const UNESCAPED = /^"[ !#-[\]-\uffff]*"$/;

/**
 * Most chunks of a stream differ from the one before only in their text. Once such a chunk is parsed, the next ones
 * are recognised by what surrounds the text, and only the text is decoded.
 */
export class TextChunks {
  /** The delta's field that {@link read} returned. */
  field: (typeof FIELDS)[number] = "content";
  #before = "";
  #after = "";
  #misses = 0;

  /** The text of a chunk that is otherwise the same as the one learnt. */
  read(data: string): string | undefined {
    const start = this.#before.length;
    const end = data.length - this.#after.length;
    if (start === 0 || end <= start || data.slice(end) !== this.#after || data.slice(0, start) !== this.#before) {
      return undefined;
    }
    const literal = data.slice(start, end);
    const text = UNESCAPED.test(literal) ? literal.slice(1, -1) : parseJson(literal);
    if (typeof text !== "string") return undefined;
    this.#misses = 0;
    return text;
  }

  /** `delta` is parsed from `data`, a chunk that holds no usage or finish reason. */
  learn(data: string, delta: Record<string, unknown>): void {
    const field = FIELDS.find((name) => delta[name]);
    if (!field || typeof delta[field] !== "string" || this.#misses++ >= MOST_MISSES) return;
    for (const name in delta) if (delta[name] && name !== field && name !== "role") return;
    const key = `"${field}":`;
    const literal = JSON.stringify(delta[field]);
    const found = data.indexOf(key);
    const start = found + key.length + (data[found + key.length] === " " ? 1 : 0);
    // The text must follow the only key of that name, or it could be a copy elsewhere, as in `logprobs`.
    if (found < 0 || !data.startsWith(literal, start) || data.includes(key, start)) return;
    this.field = field;
    this.#before = data.slice(0, start);
    this.#after = data.slice(start + literal.length);
  }
}
