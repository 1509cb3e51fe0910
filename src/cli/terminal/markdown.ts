import { stripVTControlCharacters } from "node:util";
import { widthOf } from "./columns.js";
import { hasOpenMark, type Paint, renderInline } from "./inline-markdown.js";
import type { Screen, Style } from "./screen.js";

/** A mark that is not closed within so many characters is text. */
const MAX_HELD_CHARS = 600;
const MAX_TABLE_ROWS = 500;
const RULE_COLUMNS = 40;

const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,}(?=[^~]*$))/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,}\s*$/;
const TABLE_RULE = /^\s*\|(?:\s*:?-+:?\s*\|)+\s*$/;
/** Such a line can be told for what it is only when it has ended, or has gone on further. */
const UNDECIDED = /^\s*(?:\||```|~~~|[-*_+>#`~\s]*$)/;
const LEAD = /^(?<quotes>(?: {0,3}> )*)(?:(?<heading>#{1,6} +)|(?<indent>\s*)[-*] (?= *[^\s*-]|\*))?/;
const WORD_END = /[\s，。；！？、]/;

/**
 * Renders Markdown for a terminal as it streams in, a word at a time, and the same however it is cut. The text must be
 * free of control characters. Nothing is decoded, so the only escape sequences in the result are those of the styles.
 */
export class MarkdownStream {
  readonly #paint: Paint;
  readonly #columns: number;
  #held = "";
  /** Of the current line, once its start has been written. */
  #styles: readonly Style[] | undefined;
  #fence: string | undefined;
  #rows: string[] = [];

  constructor(screen: Pick<Screen, "paint" | "columns">, stream: Screen["out"]) {
    this.#paint = (styles, text) => (styles.length > 0 ? screen.paint(styles, text, stream) : text);
    this.#columns = screen.columns(stream);
  }

  push(chunk: string): string {
    let rendered = "";
    for (const char of chunk) {
      if (char === "\n") rendered += this.#endLine("\n");
      else {
        this.#held += char;
        if (this.#held.length > MAX_HELD_CHARS) rendered += this.#release();
        else if (WORD_END.test(char) && this.#isSettled()) rendered += this.#release();
      }
    }
    return rendered;
  }

  /** Gives what was held back. */
  end(): string {
    return (this.#held ? this.#endLine("") : "") + this.#table();
  }

  #isSettled(): boolean {
    if (!this.#styles && UNDECIDED.test(this.#held)) return false;
    return this.#fence !== undefined || !hasOpenMark(this.#held);
  }

  #release(): string {
    let text = this.#held;
    let lead = "";
    this.#held = "";
    if (!this.#styles && this.#fence === undefined) {
      const found = LEAD.exec(text) as RegExpExecArray;
      const { quotes = "", heading, indent } = found.groups as Partial<Record<string, string>>;
      const keepsMark = heading && this.#paint(["bold"], "x") === "x" ? heading : "";
      lead = `${this.#table()}${this.#paint(["dim"], quotes.replaceAll(">", "│"))}${indent === undefined ? keepsMark : `${indent}• `}`;
      text = text.slice(found[0].length);
      this.#styles = heading ? ["bold"] : [];
    }
    this.#styles ??= [];
    return (
      lead + (this.#fence === undefined ? renderInline(text, this.#paint, this.#styles) : this.#paint(["cyan"], text))
    );
  }

  #endLine(end: string): string {
    const whole = this.#styles ? undefined : this.#wholeLine(this.#held, end);
    const rendered = whole ?? this.#release() + end;
    this.#held = "";
    this.#styles = undefined;
    return rendered;
  }

  /** For a fence, a rule or a row of a table. */
  #wholeLine(line: string, end: string): string | undefined {
    const fence = FENCE.exec(line)?.[1];
    if (this.#fence !== undefined && !(fence?.startsWith(this.#fence) && line.trim() === fence)) return undefined;
    if (fence) {
      this.#fence = this.#fence === undefined ? fence : undefined;
      return this.#table() + (this.#paint(["cyan"], "x") === "x" ? line + end : "");
    }
    if (RULE.test(line))
      return this.#table() + this.#paint(["dim"], "─".repeat(Math.min(RULE_COLUMNS, this.#columns))) + end;
    if (!/^\s*\|/.test(line)) return undefined;
    return this.#rows.push(line) < MAX_TABLE_ROWS ? "" : this.#table();
  }

  /** The rows that were held, in columns if they are a table that fits. */
  #table(): string {
    const lines = this.#rows;
    this.#rows = [];
    const asWritten = (): string => lines.map((line) => `${renderInline(line, this.#paint)}\n`).join("");
    if (!TABLE_RULE.test(lines[1] ?? "")) return asWritten();
    const [header = [], rules = [], ...body] = lines.map(cellsOf);
    if ([header, ...body].some((row) => row.length !== rules.length)) return asWritten();
    const rows = [header, ...body].map((row, at) =>
      row.map((cell) => {
        const text = renderInline(cell, this.#paint, at === 0 ? ["bold"] : []);
        return { text, width: widthOf(stripVTControlCharacters(text)) };
      }),
    );
    const widths = rules.map((_, at) => Math.max(...rows.map((row) => row[at]?.width ?? 0)));
    if (widths.reduce((sum, width) => sum + width + 2, -2) > this.#columns) return asWritten();
    const [first, ...rest] = rows.map((row) =>
      row.map(({ text, width }, at) => {
        const gap = " ".repeat((widths[at] as number) - width);
        return /^-+:$/.test(rules[at] as string) ? gap + text : text + gap;
      }),
    );
    const rule = widths.map((width) => this.#paint(["dim"], "─".repeat(width)));
    return [first ?? [], rule, ...rest].map((cells) => `${cells.join("  ").trimEnd()}\n`).join("");
  }
}

function cellsOf(line: string): string[] {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}
