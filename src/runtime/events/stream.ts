import type { Entry } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import { isShown, type LiveEvent, type RunEvent } from "../../core/events.js";
import type { Concealer } from "../conceal.js";
import { Descendants } from "./descendants.js";
import { EntryReader } from "./entry-reader.js";
import type { Subscription } from "./subscription.js";
import type { Watch } from "./watch.js";

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

/** A cursor is an entry's `seq` or, for a descendant's entry, the path of them that leads to it. */
function pathOf(cursor: string | undefined): number[] {
  if (cursor === undefined) return [];
  if (/^\d{1,9}(\.\d{1,9}){0,99}$/.test(String(cursor))) return String(cursor).split(".").map(Number);
  throw new TSManusError("invalid_input", "`after` must be the `cursor` of one of the run's events.");
}

/**
 * A run's stored events, gapless and in order, with live ones between them while this process can see it execute.
 * It is not a generator, because a generator's `yield` would be the largest cost of a streamed delta.
 */
export class EventStream implements AsyncIterableIterator<RunEvent> {
  readonly #watch: Watch;
  readonly #signal: AbortSignal | undefined;
  readonly #concealer: Concealer | undefined;
  readonly #wake = (): void => this.#subscription?.wake();
  #subscription: Subscription | undefined;
  #reader: EntryReader | undefined;
  /** What has been taken is cleared, so that a watcher who stalls does not hold it. */
  #batch: (Entry | LiveEvent | undefined)[] = [];
  #taken = 0;
  /** The last entry given out or passed over. */
  #seq: number;
  readonly #after: readonly number[];
  /** Comes before the rest of the batch. */
  #descendants: Descendants | undefined;
  #isDone = false;
  #filling: Promise<IteratorResult<RunEvent>> | undefined;

  constructor(watch: Watch, after: string | undefined, signal: AbortSignal | undefined, concealer?: Concealer) {
    this.#watch = watch;
    this.#concealer = concealer;
    this.#signal = signal;
    this.#after = pathOf(after);
    const [seq = 0, ...deeper] = this.#after;
    this.#seq = Math.max(deeper.length > 0 ? seq - 1 : seq, watch.firstSeq - 1);
    // At once, not at the first `next()`, so that no delta is missed.
    this.#subscribe();
    signal?.addEventListener("abort", this.#wake);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<RunEvent>> {
    if (this.#filling) return this.#filling.then(() => this.next());
    const value = this.#isOver ? undefined : this.#take();
    if (value) return Promise.resolve(this.#give(value));
    this.#filling = this.#fillAndTake();
    return this.#filling;
  }

  async return(): Promise<IteratorResult<RunEvent>> {
    this.#isDone = true;
    this.#signal?.removeEventListener("abort", this.#wake);
    this.#subscription?.end();
    return DONE;
  }

  get #isOver(): boolean {
    return this.#isDone || this.#signal?.aborted === true;
  }

  #give(event: RunEvent): IteratorResult<RunEvent> {
    return { done: false, value: this.#concealer?.entry(event) ?? event };
  }

  #subscribe(runningAt?: number): boolean {
    this.#subscription = this.#watch.subscribe(this.#seq, runningAt);
    return this.#subscription !== undefined;
  }

  #take(): RunEvent | undefined {
    while (!this.#descendants && this.#taken < this.#batch.length) {
      const item = this.#batch[this.#taken] as Entry | LiveEvent;
      this.#batch[this.#taken++] = undefined;
      if (!("seq" in item)) return item;
      if (item.seq <= this.#seq) continue;
      this.#seq = item.seq;
      if (item.runId !== this.#watch.runId) continue;
      if (isShown(item)) return this.#watch.engine.events.eventOf(item, this.#watch.traceId);
      if (item.type !== "child.advanced") continue;
      const seen = item.seq === this.#after[0] ? this.#after.slice(1) : [];
      this.#descendants = new Descendants(this.#watch, item, String(item.seq), seen);
    }
    return undefined;
  }

  async #fillAndTake(): Promise<IteratorResult<RunEvent>> {
    try {
      do {
        if (this.#descendants) {
          const next = await this.#descendants.next();
          if (next && !this.#isOver) return this.#give(next);
          this.#descendants = undefined;
        } else {
          this.#batch = await this.#nextBatch();
          this.#taken = 0;
        }
        const value = this.#isOver ? undefined : this.#take();
        if (value) return this.#give(value);
      } while (!this.#isOver);
      return this.return();
    } catch (error) {
      await this.return();
      throw error;
    } finally {
      this.#filling = undefined;
    }
  }

  /** It may be empty. */
  async #nextBatch(): Promise<(Entry | LiveEvent)[]> {
    const subscription = this.#subscription;
    if (this.#isOver) return [];
    if (!subscription) return this.#poll();
    if (subscription.isEmpty && !subscription.isEnded && this.#seq >= subscription.storedUpTo)
      await subscription.changed();
    if (this.#seq < subscription.storedUpTo) return this.#read(subscription.storedUpTo);
    if (subscription.isEnded) this.#subscription = undefined;
    return subscription.take();
  }

  async #poll(): Promise<Entry[]> {
    if (this.#subscribe()) return [];
    const { result, storedUpTo } = await this.#watch.look();
    if (this.#isOver || this.#subscribe(result ? undefined : storedUpTo)) return [];
    if (this.#seq < storedUpTo) return this.#read(storedUpTo);
    if (result) this.#isDone = true;
    else await this.#watch.pause();
    return [];
  }

  async #read(until: number): Promise<Entry[]> {
    const { engine, session } = this.#watch;
    this.#reader ??= new EntryReader(engine.store, session);
    const entries = await this.#reader.page(this.#seq, until);
    // The session has been erased.
    if (entries.length === 0) this.#isDone = true;
    return entries;
  }
}
