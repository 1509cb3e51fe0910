import type { Entry } from "../../core/entries.js";
import { isSameCall, type LiveEvent } from "../../core/events.js";
import { charsOf } from "../../core/json-size.js";

/** Past this many waiting items, a delta joins the one before it. */
const MERGE_FROM = 256;
const MAX_ITEMS = 1_024;
const MAX_CHARS = 4_000_000;

/** One watcher's queue. It never slows the run, and it is bounded: a watcher too far behind reads the store instead. */
export class Subscription {
  /** Entries up to here are not in the queue. */
  storedUpTo: number;
  isEnded = false;
  readonly #leave: () => void;
  #items: (Entry | LiveEvent)[] = [];
  #chars = 0;
  #lastSeq: number;
  /** Deltas of the current reply were dropped, so its remaining ones would make no sense. */
  #isMuted = false;
  #wake: (() => void) | undefined;

  constructor(seq: number, leave: () => void) {
    this.storedUpTo = this.#lastSeq = seq;
    this.#leave = leave;
  }

  push(item: Entry | LiveEvent): void {
    if ("seq" in item) this.#lastSeq = item.seq;
    if (item.type === "text.delta" || item.type === "reasoning.delta" || item.type === "child.delta") {
      if (this.#isMuted) return;
      const last = this.#items.length >= MERGE_FROM ? this.#items.at(-1) : undefined;
      this.#chars += item.text.length;
      if (last?.type === item.type && last.runId === item.runId)
        this.#items[this.#items.length - 1] = { ...item, text: last.text + item.text };
      else this.#items.push(item);
    } else if (item.type === "tool.progress") {
      // For a watcher who is behind, the latest of each call will do.
      const at = this.#items.length >= MERGE_FROM ? this.#items.findLastIndex((each) => isSameCall(each, item)) : -1;
      if (at >= 0) this.#items.splice(at, 1);
      this.#items.push(item);
    } else {
      if (item.type === "model.replied" || item.type === "model.retrying" || item.type === "child.started")
        this.#isMuted = false;
      this.#chars += charsOf(item);
      this.#items.push(item);
    }
    if (this.#items.length > MAX_ITEMS || this.#chars > MAX_CHARS) this.#overflow(item);
    this.wake();
  }

  take(): (Entry | LiveEvent)[] {
    const items = this.#items;
    this.#items = [];
    this.#chars = 0;
    return items;
  }

  get isEmpty(): boolean {
    return this.#items.length === 0;
  }

  /** Resolves at the next push, at the end, or on `wake`. */
  changed(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  wake(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  end(): void {
    this.isEnded = true;
    this.#leave();
    this.wake();
  }

  #overflow(last: Entry | LiveEvent): void {
    this.take();
    this.storedUpTo = this.#lastSeq;
    this.#isMuted = !("seq" in last) && last.type !== "tool.progress";
  }
}
