import { isRecord, type Json, type JsonObject } from "../../core/json.js";
import type { Echo } from "./echo.js";

const TEXT_KEYS = ["text", "summary"];

type Emit = (kind: "reasoning" | "other", text: string) => void;

/** Collects the fields that carry a reply's reasoning, readable or sealed, which providers want back. */
export class ReasoningFields {
  readonly #emit: Emit;
  #field: string | undefined;
  #encrypted = "";
  readonly #details: Record<string, Json>[] = [];

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  add(delta: Record<string, unknown>): void {
    // A server that sends both fields sends the same text in each.
    const field = delta.reasoning && !delta.reasoning_content ? "reasoning" : "reasoning_content";
    const text = delta[field];
    if (typeof text === "string" && (text || !this.#field)) this.#field = field;
    if (typeof text === "string" && text) this.#emit("reasoning", text);
    if (typeof delta.encrypted_content === "string" && delta.encrypted_content) {
      this.#encrypted += delta.encrypted_content;
      this.#emit("other", delta.encrypted_content);
    }
    if (!Array.isArray(delta.reasoning_details)) return;
    for (const piece of delta.reasoning_details.filter(isRecord) as JsonObject[]) {
      this.#addDetail(piece);
      const words = piece.text || piece.summary;
      if (typeof words !== "string") this.#emit("other", JSON.stringify(piece));
      else if (!text) this.#emit("reasoning", words);
    }
  }

  /** An empty reasoning field is kept only with calls, where DeepSeek insists on it. */
  echo(reasoning: string, hasCalls: boolean): Echo {
    const echo: Echo = {};
    if (this.#field && (reasoning || hasCalls)) echo.reasoningField = this.#field;
    if (this.#encrypted) echo.sealed = { encrypted_content: this.#encrypted };
    if (this.#details.length === 0) return echo;
    for (const key of TEXT_KEYS) {
      const index = reasoning && !echo.reasoningAt ? this.#details.findIndex((block) => block[key] === reasoning) : -1;
      if (index < 0) continue;
      this.#details[index] = { ...this.#details[index], [key]: "" };
      echo.reasoningAt = [index, key];
    }
    echo.sealed = { ...echo.sealed, reasoning_details: this.#details };
    return echo;
  }

  /** OpenRouter streams a block in pieces and signs the whole, so pieces sent back as they came are refused. */
  #addDetail(piece: JsonObject): void {
    const block = this.#details.at(-1);
    const continues = block && block.type === piece.type && block.index === piece.index && !piece.data;
    if (!continues || (block.signature && piece.text)) {
      this.#details.push({ ...piece });
      return;
    }
    for (const [key, value] of Object.entries(piece)) {
      if (value) block[key] = TEXT_KEYS.includes(key) ? `${block[key] ?? ""}${value}` : value;
    }
  }
}
