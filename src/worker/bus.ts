import { setTimeout as sleep } from "node:timers/promises";
import type { Bus } from "../core/queue.js";
import { sha256 } from "../core/text.js";
import { detached } from "../runtime/detach.js";
import { CONNECT_TIMEOUTS, unlessSilent } from "../stores/remote/deadline.js";
import type { Backend, Line, Message } from "./backend.js";

const REDIAL_MS = 500;
const PING_MS = 10_000;
/** Past this many unsent messages the others are lost, which any message may be. */
const MAX_UNSENT = 10_000;
const MESSAGES_PER_SEND = 500;

type Listener = (message?: string) => void;

/** A legal name for PostgreSQL, whatever the topic. */
function channelOf(topic: string): string {
  return `tsmanus_${sha256(topic).slice(0, 32)}`;
}

/** All topics of a process over one line, which is dialled again whenever it is lost. */
export class SharedBus implements Bus {
  readonly #backend: Backend;
  readonly #timeoutMs: number;
  readonly #report: (error: unknown) => void;
  readonly #listeners = new Map<string, Set<Listener>>();
  /** Channels that have gained or lost listeners since the line was last told. */
  #changed = new Set<string>();
  #unsent: Message[] = [];
  #line: Line | undefined;
  #pumping: Promise<void> | undefined;
  #ping: NodeJS.Timeout | undefined;
  #isPingDue = false;
  #isClosed = false;

  constructor(backend: Backend, timeoutMs: number, report: (error: unknown) => void) {
    this.#backend = backend;
    this.#timeoutMs = timeoutMs;
    this.#report = report;
  }

  publish(topic: string, message: string): void {
    if (this.#unsent.length < MAX_UNSENT) this.#unsent.push([channelOf(topic), message]);
    this.#pump();
  }

  subscribe(topic: string, listener: Listener): () => void {
    const channel = channelOf(topic);
    const listeners = this.#listeners.get(channel) ?? new Set();
    this.#listeners.set(channel, listeners.add(listener));
    this.#changed.add(channel);
    this.#pump();
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.#listeners.delete(channel);
      this.#changed.add(channel);
      this.#pump();
    };
  }

  /** Resolves when all that was published has been sent or lost. */
  async drain(): Promise<void> {
    this.#listeners.clear();
    this.#changed.clear();
    await this.#pumping;
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#ping);
    this.#lose(this.#line);
  }

  get #hasWork(): boolean {
    return !this.#isClosed && (this.#unsent.length > 0 || this.#changed.size > 0 || this.#isPingDue);
  }

  #pump(): void {
    if (!this.#hasWork) return;
    this.#pumping ??= detached(async () => {
      // What else comes in this turn of the event loop goes along.
      await new Promise(setImmediate);
      while (this.#hasWork) await this.#exchange();
      this.#pumping = undefined;
    });
  }

  async #exchange(): Promise<void> {
    try {
      const line = this.#line ?? (await this.#dial());
      if (this.#changed.size > 0) await this.#relisten(line);
      if (this.#unsent.length === 0 && !this.#isPingDue) return;
      this.#isPingDue = false;
      await unlessSilent(line.send(this.#unsent.splice(0, MESSAGES_PER_SEND)), this.#timeoutMs);
    } catch (error) {
      if (this.#isClosed) return;
      this.#report(error);
      this.#unsent = [];
      this.#isPingDue = false;
      this.#lose(this.#line);
      if (this.#hasWork) await sleep(REDIAL_MS);
    }
  }

  async #dial(): Promise<Line> {
    const line = this.#backend.dial({
      onMessage: (channel, text) => this.#deliver(channel, text),
      onLost: () => this.#lose(line),
    });
    this.#line = line;
    this.#ping ??= setInterval(() => {
      this.#isPingDue = this.#listeners.size > 0;
      this.#pump();
    }, PING_MS).unref();
    await unlessSilent(line.ready, this.#timeoutMs * CONNECT_TIMEOUTS);
    return line;
  }

  async #relisten(line: Line): Promise<void> {
    const changed = [...this.#changed];
    this.#changed.clear();
    const add = changed.filter((channel) => this.#listeners.has(channel));
    const remove = changed.filter((channel) => !this.#listeners.has(channel));
    await unlessSilent(line.listen(add, remove), this.#timeoutMs);
    for (const channel of add) this.#deliver(channel);
  }

  #deliver(channel: string, text?: string): void {
    for (const listener of [...(this.#listeners.get(channel) ?? [])]) {
      try {
        listener(text);
      } catch (error) {
        this.#report(error);
      }
    }
  }

  #lose(line: Line | undefined): void {
    if (line !== this.#line) return;
    this.#line = undefined;
    line?.drop();
    this.#changed = new Set(this.#listeners.keys());
    this.#pump();
  }
}
