const ESC = "\x1b";
/** An OSC or DCS string that runs on for longer was never one, and must not swallow the answer. */
const LONGEST_STRING = 2048;

const NEEDS_SCAN = /[^\P{Cc}\n\t]|[\p{Bidi_Control}\p{Zl}\p{Zp}]/u;
const UNSEEN = /[^\P{Cc}\n\t]|[\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|[^\P{Zs} \u3000]/gu;

type State = "text" | "escape" | "intermediate" | "control" | "string";

/**
 * Takes escape sequences, control characters and bidirectional controls out of a stream, however it is cut.
 * No such character passes in any state. The states only decide how much of what follows belonged to it.
 */
export class PlainText {
  #state: State = "text";
  #stringLength = 0;
  #halfPair = "";

  push(chunk: string): string {
    let text = this.#halfPair + chunk;
    this.#halfPair = /[\ud800-\udbff]$/.test(text) ? text.slice(-1) : "";
    text = text.slice(0, text.length - this.#halfPair.length);
    if (this.#state === "text" && !NEEDS_SCAN.test(text)) return text;
    let plain = "";
    for (const char of text) if (!this.#swallows(char) && !NEEDS_SCAN.test(char)) plain += char;
    return plain;
  }

  #swallows(char: string): boolean {
    const state = this.#state;
    this.#state = "text";
    if (char === ESC) this.#state = "escape";
    else if (char === "\x9b" || (state === "escape" && char === "[")) this.#state = "control";
    else if ("\x90\x98\x9d\x9e\x9f".includes(char) || (state === "escape" && "]PX^_".includes(char))) {
      this.#state = "string";
      this.#stringLength = 0;
    } else if (state === "string") {
      if ("\x07\x9c\n".includes(char) || ++this.#stringLength > LONGEST_STRING) return false;
      this.#state = "string";
    } else if (state === "text" || char < " " || char > "~") return false;
    else if (state === "control" && char < "@") this.#state = "control";
    else if (char < "0") this.#state = "intermediate";
    return true;
  }
}

export function plainText(text: string): string {
  return new PlainText().push(text);
}

/** Spells out each character that a terminal would act on or that the eye would miss. Nothing is dropped. */
export function visibleText(text: string): string {
  return text.replace(UNSEEN, (char) => `<U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`);
}
