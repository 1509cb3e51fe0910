import { systemClock } from "../../core/clock.js";
import type { Entry } from "../../core/entries.js";
import type { LiveEvent } from "../../core/events.js";
import { readEntries } from "../../core/paging.js";
import type { Bus } from "../../core/queue.js";
import type { Engine, Followed } from "../engine.js";
import { Subscription } from "../events/subscription.js";
import { type RunMessage, type RunUpdate, topics } from "./messages.js";
import { PartialReply } from "./partial-reply.js";

/** After this long without an update the store is asked, since updates can be lost. */
export const SILENCE_MS = 1_000;
const ASK_AGAIN_MS = 500;
/** More than this wait only while the store is slow. They are dropped, and what they held is asked for again. */
const MAX_UPDATES = 10_000;

/** The feed of a run that another process executes: its entries from the store, and its deltas from the bus, in order. */
export class Mirror {
  readonly #engine: Pick<Engine, "store" | "events">;
  readonly #bus: Bus;
  readonly #run: Followed;
  readonly #reply: PartialReply;
  /** Each with the last entry that its watcher reads from the store, which the mirror may not have reached yet. */
  readonly #subscriptions = new Map<Subscription, number>();
  readonly #onEnd: () => void;
  readonly #unsubscribe: () => void;
  readonly #silence: NodeJS.Timeout;
  #seq: number;
  #updates: RunUpdate[] = [];
  #mustLook = false;
  #isReading = false;
  #isEnded = false;
  /** Who is streaming, as far as is known. */
  #owner: string | undefined;
  #askedAt = Number.NEGATIVE_INFINITY;

  /** Follows the run from the entry after `seq`, until it stops or nobody watches. */
  constructor(engine: Pick<Engine, "store" | "events">, bus: Bus, run: Followed, seq: number, onEnd: () => void) {
    this.#engine = engine;
    this.#bus = bus;
    this.#run = run;
    this.#seq = seq;
    this.#onEnd = onEnd;
    this.#reply = new PartialReply(run.runId, run.traceId, engine.events.redactor, seq);
    this.#silence = setInterval(() => this.#receive(), SILENCE_MS);
    this.#unsubscribe = bus.subscribe(topics.run(run.runId), (message) => this.#receive(message));
  }

  subscribe(after: number): Subscription {
    const subscription = new Subscription(Math.max(after, this.#seq), () => {
      this.#subscriptions.delete(subscription);
      if (this.#subscriptions.size === 0) this.end();
    });
    this.#subscriptions.set(subscription, after);
    if (after <= this.#seq) this.#sendReplySoFar(subscription);
    return subscription;
  }

  end(): void {
    if (this.#isEnded) return;
    this.#isEnded = true;
    clearInterval(this.#silence);
    this.#unsubscribe();
    this.#onEnd();
    for (const subscription of this.#subscriptions.keys()) subscription.end();
  }

  #receive(message?: string): void {
    if (message === undefined || this.#updates.length > MAX_UPDATES) this.#mustLook = true;
    else {
      const { from, updates } = JSON.parse(message) as RunMessage;
      if (updates.some((update) => typeof update === "object")) this.#owner = from;
      this.#updates.push(...updates);
      this.#silence.refresh();
    }
    if (!this.#isReading) this.#read().catch(() => this.#giveUp());
  }

  /** Each watcher now asks the store for itself. It gets the error, or a new mirror that knows nothing of this reply. */
  #giveUp(): void {
    this.#publish(this.#reply.restart("The store failed."));
    this.end();
  }

  async #read(): Promise<void> {
    this.#isReading = true;
    while (!this.#isEnded && (this.#updates.length > 0 || this.#mustLook)) {
      if (this.#updates.length > 0) await this.#pass(this.#updates.splice(0));
      else await this.#look();
    }
    this.#isReading = false;
  }

  async #pass(updates: readonly RunUpdate[]): Promise<void> {
    for (const update of updates) {
      const seq = typeof update === "number" ? update : update.after;
      if (seq > this.#seq) await this.#catchUp(seq);
      if (typeof update === "object") this.#publish(this.#reply.take(update));
    }
    if (this.#reply.hasGap) this.#askAgain();
  }

  async #look(): Promise<void> {
    const { store } = this.#engine;
    this.#mustLook = false;
    const record = await store.getRun(this.#run.runId);
    const [head = 0] = await store.heads([this.#run.session]);
    // What has come meanwhile is older than the head, or as old.
    if (this.#updates.length > 0) return;
    await this.#catchUp(head);
    if (record?.summary.status !== "running") return this.end();
    this.#owner = record.owner;
    if (this.#askedAt === Number.NEGATIVE_INFINITY) this.#askAgain();
  }

  async #catchUp(until: number): Promise<void> {
    const entries: Entry[] = [];
    for await (const entry of readEntries(this.#engine.store, this.#run.session, this.#seq, until)) entries.push(entry);
    for (const entry of entries) {
      this.#publish([...this.#reply.before(entry), entry]);
      this.#seq = entry.seq;
      for (const [subscription, after] of this.#subscriptions)
        if (after === entry.seq) this.#sendReplySoFar(subscription);
    }
    const turn = entries.findLast(({ type, runId }) => runId === this.#run.runId && type.startsWith("run."));
    if (turn?.type === "run.finished" || turn?.type === "run.waiting") this.end();
  }

  #publish(items: readonly (Entry | LiveEvent)[]): void {
    for (const [subscription, after] of this.#subscriptions)
      if (after <= this.#seq) for (const item of items) subscription.push(item);
  }

  #sendReplySoFar(subscription: Subscription): void {
    for (const event of this.#reply.soFar()) subscription.push(event);
  }

  #askAgain(): void {
    if (!this.#owner || systemClock.monotonic() - this.#askedAt < ASK_AGAIN_MS) return;
    this.#askedAt = systemClock.monotonic();
    this.#bus.publish(topics.owner(this.#owner), this.#run.runId);
  }
}
