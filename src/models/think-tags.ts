const OPENERS = ["<think>", "<thinking>", "<thought>"];

type Emit = (kind: "text" | "reasoning", text: string) => void;

/**
 * Splits streamed content into reasoning and text, however it is cut into pieces. Only a tag that opens the content
 * counts, so an answer may talk about such tags. White space next to the tags is dropped.
 */
export class ThinkTags {
  readonly #emit: Emit;
  #state: "start" | "opened" | "reasoning" | "closed" | "text" = "start";
  #closer = "";
  /** White space that is dropped if a tag follows. */
  #space = "";
  /** What may be the beginning of a tag. */
  #partial = "";

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  feed(piece: string): void {
    if (this.#state === "text") this.#emit("text", piece);
    else if (this.#state === "start") this.#findOpener(piece);
    else if (this.#state === "reasoning") this.#findCloser(piece);
    else this.#skipSpace(piece);
  }

  end(): void {
    if (this.#state === "start") this.#release("text", this.#partial);
    else if (this.#partial) this.#release("reasoning", this.#partial);
  }

  #findOpener(piece: string): void {
    const rest = this.#partial ? this.#partial + piece : piece.trimStart();
    if (!this.#partial) this.#space += piece.slice(0, piece.length - rest.length);
    this.#partial = "";
    const opener = OPENERS.find((tag) => rest.startsWith(tag));
    if (opener) {
      this.#closer = `</${opener.slice(1)}`;
      this.#pass("opened", rest.slice(opener.length));
    } else if (OPENERS.some((tag) => tag.startsWith(rest))) {
      this.#partial = rest;
    } else {
      this.#state = "text";
      this.#release("text", rest);
    }
  }

  #findCloser(piece: string): void {
    const text = this.#partial + piece;
    const found = text.indexOf(this.#closer);
    const last = text.lastIndexOf("<");
    const cut = found >= 0 ? found : last >= 0 && this.#closer.startsWith(text.slice(last)) ? last : text.length;
    const words = text.slice(0, cut).trimEnd();
    if (words) this.#release("reasoning", words);
    this.#space += text.slice(words.length, cut);
    this.#partial = found >= 0 ? "" : text.slice(cut);
    if (found >= 0) this.#pass("closed", text.slice(found + this.#closer.length));
  }

  #pass(state: "opened" | "closed", rest: string): void {
    this.#state = state;
    this.#space = "";
    this.#skipSpace(rest);
  }

  #skipSpace(piece: string): void {
    const rest = piece.trimStart();
    if (!rest) return;
    this.#state = this.#state === "opened" ? "reasoning" : "text";
    this.feed(rest);
  }

  #release(kind: "text" | "reasoning", text: string): void {
    const whole = this.#space + text;
    this.#space = "";
    if (whole) this.#emit(kind, whole);
  }
}
