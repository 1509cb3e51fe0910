import type { ChildAdvanced } from "../../core/children/entries.js";
import type { Entry } from "../../core/entries.js";
import { isShown, type StoredEvent } from "../../core/events.js";
import { EntryReader } from "./entry-reader.js";
import type { Watch } from "./watch.js";

/**
 * The events that a `child.advanced` entry stands for. A cursor is the path of `seq`s from the watched run down
 * to the entry, so every reader gets one order. It is no generator, which would hold its last event while it waits.
 */
export class Descendants {
  readonly #watch: Watch;
  readonly #span: ChildAdvanced;
  readonly #cursor: string;
  readonly #seen: readonly number[];
  readonly #reader: EntryReader;
  #seq: number;
  #page: Entry[] = [];
  #below: Descendants | undefined;

  /** `seen` is the rest of the path of the last event that was read. */
  constructor(watch: Watch, span: ChildAdvanced, cursor: string, seen: readonly number[]) {
    this.#watch = watch;
    this.#span = span;
    this.#cursor = cursor;
    this.#seen = seen;
    this.#reader = new EntryReader(watch.engine.store, {
      tenant: watch.session.tenant,
      sessionId: span.childSessionId,
    });
    const [last = span.after] = seen;
    this.#seq = Math.max(span.after, seen.length > 1 ? last - 1 : last);
  }

  /** Nothing at the end. */
  async next(): Promise<StoredEvent | undefined> {
    const { childRunId, upTo } = this.#span;
    for (;;) {
      const event = await this.#below?.next();
      if (event) return event;
      this.#below = undefined;
      if (this.#page.length === 0 && this.#seq < upTo) this.#page = await this.#reader.page(this.#seq, upTo);
      const entry = this.#page.shift();
      if (!entry) return undefined;
      this.#seq = entry.seq;
      if (entry.runId !== childRunId || repeatsParent(entry)) continue;
      const path = `${this.#cursor}.${entry.seq}`;
      if (isShown(entry)) return this.#watch.engine.events.eventOf(entry, this.#watch.traceId, path);
      if (entry.type !== "child.advanced") continue;
      this.#below = new Descendants(this.#watch, entry, path, entry.seq === this.#seen[0] ? this.#seen.slice(1) : []);
    }
  }
}

/** The parent tells of the child's start and end, and of the answers that it passed down. */
export function repeatsParent(entry: Entry): boolean {
  return entry.type.startsWith("run.") || (entry.type === "request.answered" && entry.relayed === true);
}
