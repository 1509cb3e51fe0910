import { clock } from "../../core/clock.js";
import type { Entry } from "../../core/entries.js";
import type { LiveEvent } from "../../core/events.js";
import { readEntries } from "../../core/paging.js";
import type { Bus } from "../../core/queue.js";
import type { SessionKey } from "../../core/store.js";
import type { Engine } from "../engine.js";
import { Subscription } from "../watch/subscription.js";
import { type Bulletin, type Notice, topics } from "./notices.js";
import { PartialReply } from "./partial-reply.js";

/** After this long without a notice the store is asked, since notices can be lost. */
export const SILENCE_MS = 1_000;
const ASK_AGAIN_MS = 500;
/** More than this wait only while the store is slow. They are dropped, and what they held is asked for again. */
const MAX_NOTICES = 10_000;

export interface Mirrored {
  readonly runId: string;
  readonly session: SessionKey;
  readonly traceId: string;
}

/** The feed of a run that another process drives: its entries from the store, and its deltas from the bus, in order. */
export class Mirror {
  readonly #engine: Engine;
  readonly #bus: Bus;
  readonly #run: Mirrored;
  readonly #reply: PartialReply;
  /** Each with the last entry that its watcher reads from the store, which the mirror may not have reached yet. */
  readonly #subscriptions = new Map<Subscription, number>();
  readonly #onEnd: () => void;
  readonly #unsubscribe: () => void;
  readonly #silence: NodeJS.Timeout;
  #seq: number;
  #notices: Notice[] = [];
  #mustLook = false;
  #isReading = false;
  #isEnded = false;
  /** Who is streaming, as far as is known. */
  #owner: string | undefined;
  #askedAt = Number.NEGATIVE_INFINITY;

  /** Follows the run from the entry after `seq`, until it stops or nobody watches. */
  constructor(engine: Engine, bus: Bus, run: Mirrored, seq: number, onEnd: () => void) {
    this.#engine = engine;
    this.#bus = bus;
    this.#run = run;
    this.#seq = seq;
    this.#onEnd = onEnd;
    this.#reply = new PartialReply(run.runId, run.traceId, engine.outlet.redactor, seq);
    this.#silence = setInterval(() => this.#hear(), SILENCE_MS);
    this.#unsubscribe = bus.subscribe(topics.run(run.runId), (message) => this.#hear(message));
  }

  subscribe(after: number): Subscription {
    const subscription = new Subscription(Math.max(after, this.#seq), () => {
      this.#subscriptions.delete(subscription);
      if (this.#subscriptions.size === 0) this.end();
    });
    this.#subscriptions.set(subscription, after);
    if (after <= this.#seq) this.#greet(subscription);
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

  #hear(message?: string): void {
    if (message === undefined || this.#notices.length > MAX_NOTICES) this.#mustLook = true;
    else {
      const { from, notices } = JSON.parse(message) as Bulletin;
      if (notices.some((notice) => typeof notice === "object")) this.#owner = from;
      this.#notices.push(...notices);
      this.#silence.refresh();
    }
    if (!this.#isReading) this.#read().catch(() => this.#giveUp());
  }

  /** Each watcher now asks the store for itself. It gets the error, or a new mirror that knows nothing of this reply. */
  #giveUp(): void {
    this.#spread(this.#reply.restart("The store failed."));
    this.end();
  }

  async #read(): Promise<void> {
    this.#isReading = true;
    while (!this.#isEnded && (this.#notices.length > 0 || this.#mustLook)) {
      if (this.#notices.length > 0) await this.#pass(this.#notices.splice(0));
      else await this.#look();
    }
    this.#isReading = false;
  }

  async #pass(notices: readonly Notice[]): Promise<void> {
    for (const notice of notices) {
      const seq = typeof notice === "number" ? notice : notice.after;
      if (seq > this.#seq) await this.#catchUp(seq);
      if (typeof notice === "object") this.#spread(this.#reply.take(notice));
    }
    if (this.#reply.hasGap) this.#askAgain();
  }

  async #look(): Promise<void> {
    const { store } = this.#engine;
    this.#mustLook = false;
    const record = await store.getRun(this.#run.runId);
    const [head = 0] = await store.heads([this.#run.session]);
    // What has come meanwhile is older than the head, or as old.
    if (this.#notices.length > 0) return;
    await this.#catchUp(head);
    if (record?.summary.status !== "running") return this.end();
    this.#owner = record.owner;
    if (this.#askedAt === Number.NEGATIVE_INFINITY) this.#askAgain();
  }

  async #catchUp(until: number): Promise<void> {
    const entries: Entry[] = [];
    for await (const entry of readEntries(this.#engine.store, this.#run.session, this.#seq, until)) entries.push(entry);
    for (const entry of entries) {
      this.#spread([...this.#reply.before(entry), entry]);
      this.#seq = entry.seq;
      for (const [subscription, after] of this.#subscriptions) if (after === entry.seq) this.#greet(subscription);
    }
    const turn = entries.findLast(({ type, runId }) => runId === this.#run.runId && type.startsWith("run."));
    if (turn?.type === "run.finished" || turn?.type === "run.waiting") this.end();
  }

  #spread(items: readonly (Entry | LiveEvent)[]): void {
    for (const [subscription, after] of this.#subscriptions)
      if (after <= this.#seq) for (const item of items) subscription.push(item);
  }

  #greet(subscription: Subscription): void {
    for (const event of this.#reply.soFar()) subscription.push(event);
  }

  #askAgain(): void {
    if (!this.#owner || clock.monotonic() - this.#askedAt < ASK_AGAIN_MS) return;
    this.#askedAt = clock.monotonic();
    this.#bus.publish(topics.owner(this.#owner), this.#run.runId);
  }
}
