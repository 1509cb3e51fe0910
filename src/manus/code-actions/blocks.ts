/** A fenced block whose tag names an action. */
export interface Block {
  /** In lower case. */
  readonly tag: string;
  readonly body: string;
}

interface OpenFence {
  readonly marks: string;
  readonly indent: number;
  readonly tag: string;
  readonly isAction: boolean;
  readonly lines: string[];
  /** The quotes of a Python string that goes on past the last line. A fence inside it is part of the string. */
  openString?: string;
}

const OPENING = /(?<![`~])(`{3,}|~{3,})[ \t]?([\w.-]{0,128})\s*$/;
/** The end of a line that may still become an opening fence. */
const UNDECIDED = /(?<![`~])(?:[`~]{1,2}|[`~]{3,}[ \t]?[\w.-]{0,128}\s*)$/;
const PYTHON_TOKEN = /\\.|"""|'''|["'#]/g;

export const PYTHON_TAGS: readonly string[] = ["python", "python3", "py"];

/**
 * Splits a reply, as it streams, into the text before its first action and the actions. Text after an action is dropped,
 * since the model wrote it without the result. So is all that follows another kind of block there: that is made-up output.
 */
export class BlockReader {
  readonly blocks: Block[] = [];
  /** All that `push` and `end` have returned. */
  text = "";
  readonly #isAction: (tag: string) => boolean;
  #fence: OpenFence | undefined;
  /** The part of the current line that has been returned, and the part that has not. */
  #passed = "";
  #held = "";
  #hasActed = false;
  #isOver = false;

  constructor(isAction: (tag: string) => boolean) {
    this.#isAction = isAction;
  }

  /** Returns the text that is now known to be no part of an action. */
  push(delta: string): string {
    let text = "";
    for (const piece of delta.split(/(?<=\n)/)) {
      this.#held += piece;
      text += piece.endsWith("\n") ? this.#endLine() : this.#passOn();
    }
    this.text += text;
    return text;
  }

  /** An action that is still open counts: some servers leave the closing fence out. */
  end(): string {
    const text = this.#held ? this.#endLine() : "";
    this.#close();
    this.text += text;
    return text;
  }

  #passOn(): string {
    if (this.#hasActed) return "";
    const text = this.#fence ? this.#held : this.#held.slice(0, UNDECIDED.exec(this.#held)?.index);
    this.#passed += text;
    this.#held = this.#held.slice(text.length);
    return text;
  }

  #endLine(): string {
    const [passed, held] = [this.#passed, this.#held];
    this.#passed = this.#held = "";
    if (this.#isOver) return "";
    const line = passed + held;
    if (this.#fence) {
      this.#addLine(this.#fence, line);
      return this.#hasActed ? "" : held;
    }
    const opening = OPENING.exec(line);
    const [, marks, name = ""] = opening ?? [];
    const index = opening?.index ?? 0;
    const tag = name.toLowerCase();
    const isAction = !!marks && this.#isAction(tag);
    const before = line.slice(0, index);
    const opens = marks && (isAction || before.trim() === "");
    if (opens) this.#fence = { marks, tag, isAction, indent: before.trim() ? 0 : index, lines: [] };
    if (this.#hasActed) {
      this.#isOver = !!opens && !isAction;
      return "";
    }
    this.#hasActed = isAction;
    return isAction ? before.slice(passed.length) : held;
  }

  #addLine(fence: OpenFence, line: string): void {
    const trimmed = line.trim();
    if (!fence.openString && trimmed.startsWith(fence.marks) && /^[`~]+$/.test(trimmed)) {
      this.#close();
      return;
    }
    if (!fence.isAction) return;
    const indent = Math.min(fence.indent, line.length - line.trimStart().length);
    fence.lines.push(line.slice(indent).replace(/\r?\n$/, ""));
    if (PYTHON_TAGS.includes(fence.tag)) fence.openString = stringOpenAfter(line, fence.openString);
  }

  #close(): void {
    const fence = this.#fence;
    this.#fence = undefined;
    if (fence?.isAction) this.blocks.push({ tag: fence.tag, body: fence.lines.join("\n") });
  }
}

/** The quotes of the triple-quoted Python string that is open at the line's end. */
function stringOpenAfter(line: string, openBefore: string | undefined): string | undefined {
  let open = openBefore;
  for (const [token] of line.matchAll(PYTHON_TOKEN)) {
    if (open) {
      if (token.startsWith(open)) open = undefined;
    } else if (token === "#") break;
    else if (!token.startsWith("\\")) open = token;
  }
  return open?.length === 3 ? open : undefined;
}

/** With a fence that is longer than any in the body. */
export function writeBlock({ tag, body }: Block): string {
  const longest = (body.match(/`{3,}/g) ?? []).reduce((most, marks) => Math.max(most, marks.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${tag}\n${body}\n${fence}`;
}
