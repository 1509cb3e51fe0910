import type { DeltaKind } from "../core/model.js";

const CLOSER = "</think>";
/** Models whose chat template writes the `<think>` that begins a reply. */
const OPENS_IN_THOUGHT = /deepseek-r1|qwq|qwen.*thinking/i;

/** What is known of a model's replies. Its requests share one. */
export interface ModelQuirks {
  /** Its chat template writes `<think>`, so the content begins inside the reasoning. */
  opensInThought: boolean;
}

export function quirksOf(model: string): ModelQuirks {
  return { opensInThought: OPENS_IN_THOUGHT.test(model) };
}

/**
 * Takes the text of a reply that has shown no reasoning, and finds reasoning that only a closing tag marks. That is
 * known only afterwards. So the text is held back for a model that is known to write like this. For any other it is
 * passed on at once, and taken back with `restart` if the tag does come.
 */
export class LoneCloser {
  readonly #quirks: ModelQuirks;
  readonly #emit: (kind: DeltaKind, text: string) => void;
  readonly #restart: () => void;
  readonly #holds: boolean;
  #state: "before" | "after" | "settled" = "before";
  #text = "";
  #tail = "";
  #passedOn = 0;

  constructor(quirks: ModelQuirks, emit: (kind: DeltaKind, text: string) => void, restart: () => void) {
    this.#quirks = quirks;
    this.#holds = quirks.opensInThought;
    this.#emit = emit;
    this.#restart = restart;
  }

  feed(piece: string): void {
    if (this.#state === "settled") return void this.#emit("text", piece);
    this.#text += piece;
    if (this.#state === "after") return void (piece.trim() && this.#settle());
    const recent = this.#tail + piece;
    const found = recent.indexOf(CLOSER);
    this.#tail = recent.slice(-CLOSER.length);
    if (found >= 0) {
      this.#state = "after";
      if (recent.slice(found + CLOSER.length).trim()) this.#settle();
    } else {
      if (!this.#holds) this.#passedOn += piece.length;
      this.#emit(this.#holds ? "other" : "text", piece);
    }
  }

  /** The reply has reasoning of another kind, so its text is only text. */
  dismiss(): void {
    if (this.#state !== "settled") this.#release();
  }

  /** A tag with neither an answer nor a call after it is the answer's own last word. */
  end(hasCalls: boolean): void {
    if (this.#state === "after" && hasCalls) this.#settle();
    else this.dismiss();
  }

  #settle(): void {
    const at = this.#text.indexOf(CLOSER);
    const [before, after] = [this.#text.slice(0, at), this.#text.slice(at + CLOSER.length)];
    if (!endsThought(before, after)) return void this.#release();
    this.#state = "settled";
    this.#quirks.opensInThought = true;
    if (this.#passedOn > 0) this.#restart();
    if (before.trim()) this.#emit("reasoning", before.trim());
    if (after.trim()) this.#emit("text", after.trimStart());
  }

  #release(): void {
    this.#state = "settled";
    if (this.#text) this.#quirks.opensInThought = false;
    if (this.#text.length > this.#passedOn) this.#emit("text", this.#text.slice(this.#passedOn));
  }
}

/** An answer about the tag has it in code, in quotes, after its opening tag, or in the middle of a sentence. */
function endsThought(before: string, after: string): boolean {
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const isInside = (text: string, mark: string): boolean => text.split(mark).length % 2 === 0;
  if (before.includes("<think>") || isInside(before, "```") || isInside(line, "`") || isInside(line, '"')) return false;
  return !line.trim() || /[.!?。！？]/.test(line.slice(-1)) || (!/\s/.test(line.slice(-1)) && /^(\r?\n|$)/.test(after));
}
