import type { RunEvent } from "../../core/events.js";
import { duration, oneLine } from "../terminal/format.js";
import { PlainText } from "../terminal/plain-text.js";
import type { Screen } from "../terminal/screen.js";
import { Activity } from "./activity.js";

/** A shorter wait, with nothing on the screen to take back, is not worth a line. */
const NOTABLE_WAIT_MS = 2_000;

interface Passage {
  readonly kind: "text" | "reasoning";
  readonly plain: PlainText;
  readonly hide: (chunk: string, isLast: boolean) => string;
  hasBegun: boolean;
}

/** Shows a run as it goes. Streamed text may turn out not to be the answer, so a separate `out` never gets it. */
export class Progress {
  /** The text of the latest reply that had any. */
  shownText = "";
  readonly #screen: Screen;
  readonly #activity: Activity;
  readonly #textStream: Screen["out"];
  #passage: Passage | undefined;
  #streamedText = "";

  constructor(screen: Screen) {
    this.#screen = screen;
    this.#activity = new Activity(screen, screen.err, false);
    this.#textStream = screen.isShared ? screen.out : screen.err;
  }

  begin(): void {
    this.#wait();
  }

  tell(event: RunEvent): void {
    if (event.type === "text.delta") {
      this.#streamedText += event.text;
      this.#stream("text", event.text);
    } else if (event.type === "reasoning.delta") {
      this.#stream("reasoning", event.text);
    } else if (event.type === "model.retrying") {
      this.#retrying(event.delayMs, event.reason);
    } else if (event.type === "model.replied") {
      this.#replied(event.message.text);
    } else if ("seq" in event) {
      this.#activity.tell(event);
      if (event.type.startsWith("tool.")) this.#wait();
    }
  }

  end(): void {
    this.#endPassage();
    this.#screen.busy(undefined);
  }

  #wait(): void {
    const { running } = this.#activity;
    this.#screen.busy(undefined);
    this.#screen.busy(running.length > 0 ? oneLine(this.#screen.plain(running.join(", "))) : "Thinking");
  }

  /** The deltas fall short where another process drives the run, or where middleware rewrote the reply. */
  #replied(text: string): void {
    if (text.trim() !== this.#streamedText.trim()) {
      const goesOn = text.startsWith(this.#streamedText);
      if (!goesOn) this.#endPassage();
      this.#stream("text", goesOn ? text.slice(this.#streamedText.length) : text);
    }
    this.#endPassage();
    if (text.trim()) this.shownText = text;
    this.#streamedText = "";
  }

  #retrying(delayMs: number, reason: string): void {
    const wasShown = this.#passage !== undefined;
    this.#endPassage();
    this.#streamedText = "";
    const again = `Trying again in ${duration(delayMs)}`;
    if (wasShown) this.#screen.warn(`${again}; ignore the unfinished reply above. ${reason}`);
    else if (delayMs >= NOTABLE_WAIT_MS) this.#screen.warn(`${again}. ${reason}`);
    this.#screen.busy("Trying the model again");
  }

  #stream(kind: Passage["kind"], chunk: string): void {
    if (this.#passage?.kind !== kind) {
      this.#endPassage();
      this.#passage = { kind, plain: new PlainText(), hide: this.#screen.keys.stream(), hasBegun: false };
    }
    this.#write(this.#passage, this.#passage.hide(this.#passage.plain.push(chunk), false));
  }

  #write(passage: Passage, piece: string): void {
    const text = passage.hasBegun ? piece : piece.replace(/^\n+/, "");
    passage.hasBegun ||= text !== "";
    if (passage.kind === "text") this.#screen.write(this.#textStream, text);
    else this.#screen.write(this.#screen.err, text, "dim");
  }

  #endPassage(): void {
    if (this.#passage) this.#write(this.#passage, this.#passage.hide("", true));
    this.#passage = undefined;
    this.#screen.endLine();
  }
}
