import { createInterface, type Key } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../signals.js";
import type { Screen } from "./screen.js";

const MARK_PASTES = "\x1b[?2004h";
const UNMARK_PASTES = "\x1b[?2004l";
const DRAIN_MS = 30;
const CTRL_C = 3;

/** Reads lines from a person. Between prompts the terminal is left alone, so that Ctrl-C is a signal. */
export class Keyboard {
  isAsking = false;
  readonly #screen: Screen;
  #history: string[] = [];
  #typedAhead: string[] = [];

  /** Absent where nobody is there to be asked. */
  static of(screen: Screen): Keyboard | undefined {
    return process.stdin.isTTY && screen.err.isTTY ? new Keyboard(screen) : undefined;
  }

  private constructor(screen: Screen) {
    this.#screen = screen;
  }

  /** What was typed before a request was shown is no answer to it. */
  async discardTypedAhead(): Promise<void> {
    const discard = (typed: Buffer): void => {
      if (typed.includes(CTRL_C)) process.emit("SIGINT");
    };
    this.#typedAhead = [];
    process.stdin.setRawMode(true).on("data", discard).resume();
    await sleep(DRAIN_MS);
    await new Promise((done) => setImmediate(done));
    process.stdin.off("data", discard).pause().setRawMode(false);
  }

  /** A pasted block is one answer. Gives nothing after Ctrl-D, or once `signal` aborts. */
  async ask(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    if (signal.aborted) return undefined;
    const screen = this.#screen;
    screen.endLine();
    const waiting = this.#typedAhead.shift();
    if (waiting !== undefined || process.stdin.readableEnded) return waiting;

    const reader = createInterface({ input: process.stdin, output: screen.err, prompt, history: this.#history });
    const answers: string[] = [];
    let pasted = "";
    let isPasting = false;
    const onKey = (_text: string, key?: Key): void => {
      if (key?.name?.startsWith("paste-")) isPasting = key.name === "paste-start";
    };
    process.stdin.on("keypress", onKey);
    reader.on("history", (history) => {
      this.#history = history;
    });
    reader.on("line", (line) => {
      if (!isPasting) {
        answers.push(pasted + line);
        setImmediate(() => reader.close());
      }
      pasted = isPasting ? `${pasted}${line}\n` : "";
    });
    reader.on("SIGINT", () => {
      if (!reader.line && !pasted) return void process.emit("SIGINT");
      pasted = "";
      reader.write(null, { ctrl: true, name: "e" });
      reader.write(null, { ctrl: true, name: "u" });
    });
    // A terminal that has gone away reports an error, which ends the input like Ctrl-D.
    reader.on("error", () => setImmediate(() => reader.close()));
    const closed = new Promise((done) => reader.once("close", done));
    const forget = onAbort(signal, () => reader.close());
    if (screen.isAnimated) screen.err.write(MARK_PASTES);
    reader.prompt();
    this.isAsking = true;
    await closed;
    this.isAsking = false;
    forget();
    process.stdin.off("keypress", onKey);
    if (screen.isAnimated) screen.err.write(UNMARK_PASTES);
    if (answers.length === 0) screen.note("");
    this.#typedAhead = answers.slice(1);
    return answers[0];
  }
}
