import { fstatSync } from "node:fs";
import { systemClock } from "../../core/clock.js";
import { Redactor } from "../../runtime/events/redactor.js";
import { cutTo, widthOf } from "./columns.js";
import { oneLine } from "./format.js";
import { keyRules } from "./keys.js";
import { plainText, visibleText } from "./plain-text.js";

const STYLES = {
  bold: "1",
  dim: "2",
  italic: "3",
  underlined: "4",
  struck: "9",
  red: "31",
  green: "32",
  yellow: "33",
  cyan: "36",
} as const;
export type Style = keyof typeof STYLES;

const SPINNER = "|/-\\";
const FRAME_MS = 200;
const PIPED_COLUMNS = 160;
const UNKNOWN_ROWS = 24;

type Stream = NodeJS.WriteStream & { readonly fd: number };

/** Gives at most this many lines, none of them as wide as the screen. */
type StatusPanel = (maxRows: number) => readonly string[];

interface Status {
  label: string;
  panel?: StatusPanel;
  readonly since: number;
  readonly timer: NodeJS.Timeout;
}

/**
 * The command's two outputs: results on `out`, and everything else on `err`.
 * Text from outside goes through `plain` or `visible` before it is painted or written.
 */
export class Screen {
  readonly out: Stream;
  readonly err: Stream;
  /** Both outputs lead to one place, so what was streamed need not be printed again. */
  readonly isShared: boolean;
  readonly isAnimated: boolean;
  /** Nobody reads `out` any more. */
  isClosed = false;
  /** Why `out` could not be written, unless its reader simply left. */
  lostOutput: Error | undefined;
  readonly #env: NodeJS.ProcessEnv;
  #keys: Redactor | undefined;
  #openLine: Stream | undefined;
  #status: Status | undefined;
  #statusColumns = 0;
  #rowsAboveStatus = 0;

  constructor(out: Stream, err: Stream, env: NodeJS.ProcessEnv) {
    this.out = out;
    this.err = err;
    this.#env = env;
    // After a plain `fstatSync` of a pipe, Node's module loader stops following links, such as pnpm's.
    const [first, second] = [fstatSync(out.fd, { bigint: true }), fstatSync(err.fd, { bigint: true })];
    this.isShared =
      (out.isTTY && err.isTTY) || (first.ino !== 0n && first.ino === second.ino && first.dev === second.dev);
    this.isAnimated = err.isTTY && env.TERM !== "dumb";
    err.on("error", () => undefined);
    out.on("error", (error: NodeJS.ErrnoException) => {
      // A reader that has left, as `head` does, is no fault. A full disk is.
      if (!this.isClosed && error.code !== "EPIPE" && error.code !== "EIO") this.lostOutput = error;
      this.isClosed = true;
    });
  }

  /** Also for what the runtime does not redact: requests and errors. Made on first use, which is after `.env` is read. */
  get keys(): Redactor {
    this.#keys ??= new Redactor(keyRules(this.#env));
    return this.#keys;
  }

  plain(text: string): string {
    return this.keys.text(plainText(text));
  }

  visible(text: string): string {
    return visibleText(this.keys.text(text));
  }

  columns(stream: Stream = this.err): number {
    return (stream.isTTY && stream.columns) || PIPED_COLUMNS;
  }

  paint(style: Style | readonly Style[], text: string, stream: Stream = this.err): string {
    const isColoured = stream.isTTY && !this.#env.NO_COLOR && this.#env.TERM !== "dumb";
    const codes = [style].flat().map((each) => STYLES[each]);
    return isColoured && text ? `\x1b[${codes.join(";")}m${text}\x1b[0m` : text;
  }

  /** Goes on with the current line. */
  write(stream: Stream, text: string, style?: Style): void {
    if (!text) return;
    this.#eraseStatus();
    stream.write(style ? this.paint(style, text, stream) : text);
    this.#openLine = text.endsWith("\n") ? undefined : stream;
  }

  endLine(): void {
    this.#eraseStatus();
    if (this.#openLine) this.write(this.#openLine, "\n");
  }

  line(stream: Stream, text: string): void {
    this.endLine();
    this.write(stream, `${text}\n`);
  }

  /** Resolves when all that was written has left the process. */
  async flush(): Promise<void> {
    this.endLine();
    await Promise.all([this.out, this.err].map((stream) => new Promise((done) => stream.write("", done))));
    // A stream reports its error a tick after the write's callback.
    await new Promise((done) => setImmediate(done));
  }

  print(text: string): void {
    this.line(this.out, text);
  }

  note(text: string): void {
    this.line(this.err, text);
  }

  warn(text: string): void {
    this.note(this.paint("yellow", oneLine(this.plain(text))));
  }

  error(text: string): void {
    this.busy(undefined);
    this.note(`${this.paint("red", "error:")} ${oneLine(this.plain(text))}`);
  }

  /** One line of JSON. What a terminal would act on is escaped, so the value is the same and the text is harmless. */
  json(value: unknown): void {
    const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
    this.print(this.keys.text(JSON.stringify(value)).replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escaped));
  }

  /** On a terminal, shows what is being waited for, on a line that the next output replaces. `panel` stands above it. */
  busy(label: string | undefined, panel?: StatusPanel): void {
    if (!this.isAnimated) return;
    if (label === undefined) {
      clearInterval(this.#status?.timer);
      this.#status = undefined;
      this.#eraseStatus();
      return;
    }
    this.#status ??= {
      label,
      since: systemClock.monotonic(),
      timer: setInterval(() => this.#drawStatus(), FRAME_MS).unref(),
    };
    this.#status.label = label;
    this.#status.panel = panel;
  }

  #drawStatus(): void {
    if (!this.#status || this.#openLine) return;
    const elapsed = systemClock.monotonic() - this.#status.since;
    const frame = SPINNER[Math.floor(elapsed / FRAME_MS) % SPINNER.length];
    const text = cutTo(`${frame} ${this.#status.label} ${Math.floor(elapsed / 1000)}s`, this.columns() - 1);
    // What has scrolled off the screen cannot be erased.
    const above = this.#status.panel?.(Math.max(1, (this.err.rows || UNKNOWN_ROWS) - 2)) ?? [];
    this.err.write(this.#erasure() + [...above, this.paint("dim", text)].join("\n"));
    this.#statusColumns = widthOf(text);
    this.#rowsAboveStatus = above.length;
  }

  #eraseStatus(): void {
    if (this.#statusColumns === 0) return;
    this.err.write(this.#erasure());
    this.#statusColumns = 0;
  }

  /** Two more columns than were drawn, for the ^C that a terminal echoes. */
  #erasure(): string {
    if (this.#statusColumns === 0) return "";
    if (this.#rowsAboveStatus > 0) return `\r\x1b[${this.#rowsAboveStatus}A\x1b[J`;
    return `\r${" ".repeat(Math.min(this.#statusColumns + 2, this.columns() - 1))}\r`;
  }
}
