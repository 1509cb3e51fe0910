import type { RunEvent, StoredEvent } from "../../core/events.js";
import { duration, oneLine } from "../terminal/format.js";
import { MarkdownStream } from "../terminal/markdown.js";
import { PlainText } from "../terminal/plain-text.js";
import type { Screen } from "../terminal/screen.js";
import { Activity } from "./activity.js";
import { Teamwork } from "./teamwork.js";

/** A shorter wait, with nothing on the screen to take back, is not worth a line. */
const NOTABLE_WAIT_MS = 2_000;

interface Passage {
  readonly kind: "text" | "reasoning";
  readonly plain: PlainText;
  readonly hide: (chunk: string, isLast: boolean) => string;
  readonly markdown: MarkdownStream | undefined;
  hasBegun: boolean;
}

/** Shows a run as it goes. Streamed text may turn out not to be the answer, so a separate `out` never gets it. */
export class Progress {
  /** The text of the latest reply that had any. */
  shownText = "";
  readonly #screen: Screen;
  readonly #activity: Activity;
  readonly #teamwork: Teamwork;
  readonly #textStream: Screen["out"];
  readonly #rendersMarkdown: boolean;
  #passage: Passage | undefined;
  #streamedText = "";
  /** The child whose text is the run's answer. */
  #speaker: string | undefined;
  /** What came while a prompt had the screen. */
  #held: RunEvent[] | undefined;
  #isWatching = false;
  #isWorkflow = false;
  /** The checklist has changed since it was last printed for good. */
  #owesChecklist = false;

  constructor(screen: Screen, rendersMarkdown: boolean = false) {
    this.#screen = screen;
    this.#activity = new Activity(screen, screen.err, false);
    this.#teamwork = new Teamwork(screen, screen.err, screen.isAnimated);
    this.#textStream = screen.isShared ? screen.out : screen.err;
    this.#rendersMarkdown = rendersMarkdown && this.#textStream.isTTY;
  }

  begin(): void {
    this.#isWatching = true;
    this.#wait();
  }

  descriptionOf(taskId: string | undefined): string | undefined {
    return this.#teamwork.checklist.find(taskId)?.description;
  }

  /** For an event from before this command, which is not shown. */
  recall(event: RunEvent): void {
    if (!("seq" in event)) return;
    this.#teamwork.take(event);
    this.#heedPlan(event);
  }

  print(event: RunEvent): void {
    if (this.#held) {
      if (event.type !== "child.delta") this.#held.push(event);
      return;
    }
    const child = this.#teamwork.labelOf(event.runId);
    if (event.type === "text.delta") {
      this.#streamedText += event.text;
      this.#stream("text", event.text);
    } else if (event.type === "reasoning.delta") {
      this.#stream("reasoning", event.text);
    } else if (event.type === "model.retrying") {
      if (child === undefined) this.#retrying(event.delayMs, event.reason);
      else if (event.delayMs >= NOTABLE_WAIT_MS) {
        this.#screen.warn(`[${child}] Trying again in ${duration(event.delayMs)}. ${event.reason}`);
      }
    } else if (event.type === "tool.progress") {
      const { tool, data } = event;
      const label = `${tool}: ${typeof data === "string" ? data : JSON.stringify(data)}`;
      if (child === undefined) this.#screen.busy(oneLine(this.#screen.plain(label)));
    } else if (event.type === "model.replied") {
      if (child === undefined || event.runId === this.#speaker) this.#replied(event.message.text);
      (child === undefined ? this.#activity : this.#teamwork).print(event);
    } else if ("seq" in event) {
      this.#teamwork.print(event);
      this.#heedPlan(event);
      if (this.#teamwork.covers(event)) return;
      this.#activity.print(event);
      this.#isWorkflow ||= event.type.startsWith("step.");
      if (/^(tool|step)\./.test(event.type)) this.#wait();
    }
  }

  /** Leaves the screen to a prompt, until `release`. */
  hold(): void {
    this.#screen.busy(undefined);
    this.#held = [];
  }

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const event of held) this.print(event);
    if (this.#isWatching) this.#wait();
  }

  end(): void {
    this.#isWatching = false;
    this.#endPassage();
    this.#settleChecklist();
    this.#screen.busy(undefined);
  }

  #heedPlan(event: StoredEvent): void {
    if (this.#teamwork.labelOf(event.runId) !== undefined) return;
    if (event.type === "review.requested" && event.taskId === undefined) this.#speaker = event.childRunId;
    if (event.type !== "plan.made" && event.type !== "task.moved") return;
    this.#owesChecklist = true;
    this.#showChecklist();
  }

  #showChecklist(): void {
    const { checklist } = this.#teamwork;
    if (!this.#held) this.#screen.busy(checklist.summary, (maxRows) => checklist.lines(maxRows));
  }

  /** The live checklist gives way to one that stays, above the answer. */
  #settleChecklist(): void {
    if (!this.#owesChecklist) return;
    this.#owesChecklist = false;
    this.#teamwork.printPlan(`${this.#teamwork.checklist.summary}:`);
    this.#wait();
  }

  #wait(): void {
    const { running } = this.#activity;
    this.#screen.busy(undefined);
    if (this.#owesChecklist) this.#showChecklist();
    else if (running.length > 0) this.#screen.busy(oneLine(this.#screen.plain(running.join(", "))));
    else this.#screen.busy(this.#isWorkflow ? "Working" : "Thinking");
  }

  /** The deltas fall short where another process executes the run, or where middleware rewrote the reply. */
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
    this.#settleChecklist();
    if (this.#passage?.kind !== kind) {
      this.#endPassage();
      const markdown =
        kind === "text" && this.#rendersMarkdown ? new MarkdownStream(this.#screen, this.#textStream) : undefined;
      this.#passage = { kind, plain: new PlainText(), hide: this.#screen.keys.stream(), markdown, hasBegun: false };
    }
    this.#write(this.#passage, this.#passage.hide(this.#passage.plain.push(chunk), false));
  }

  #write(passage: Passage, piece: string): void {
    const text = passage.hasBegun ? piece : piece.replace(/^\n+/, "");
    passage.hasBegun ||= text !== "";
    if (passage.kind === "text") this.#screen.write(this.#textStream, passage.markdown?.push(text) ?? text);
    else this.#screen.write(this.#screen.err, text, "dim");
  }

  #endPassage(): void {
    if (this.#passage) this.#write(this.#passage, this.#passage.hide("", true));
    this.#screen.write(this.#textStream, this.#passage?.markdown?.end() ?? "");
    this.#passage = undefined;
    this.#screen.endLine();
  }
}
