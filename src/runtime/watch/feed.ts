import type { Entry } from "../../core/entries.js";
import type { LiveEvent, RunEvent, StoredEvent } from "../../core/events.js";
import type { Extension } from "../../core/extension.js";
import type { RunInfo } from "../../core/identity.js";
import { sourceOf } from "../../core/sources.js";
import { detached } from "../detach.js";
import type { Redactor, TextStream } from "./redactor.js";
import { Subscription } from "./subscription.js";

type Kind = "text" | "reasoning";

/** The way out for everything that a runtime tells: redaction, then the extensions' listeners. */
export class Outlet {
  readonly redactor: Redactor;
  readonly extensions: readonly Extension[];
  readonly #listeners: readonly Extension[];

  constructor(redactor: Redactor, extensions: readonly Extension[]) {
    this.redactor = redactor;
    this.extensions = extensions;
    this.#listeners = extensions.filter((extension) => extension.onEvent);
  }

  get hasListeners(): boolean {
    return this.#listeners.length > 0;
  }

  eventOf(entry: Entry, traceId: string): StoredEvent {
    const source = sourceOf(entry);
    const event = { ...entry, cursor: String(entry.seq), traceId, ...(source && { source }) };
    return this.redactor.fields(event.type === "context.compacted" ? { ...event, checkpoint: undefined } : event);
  }

  tell(event: RunEvent, run: RunInfo): void {
    // A listener's failure is its own: it must not end a run, or the process.
    for (const listener of this.#listeners) detached(async () => listener.onEvent?.(event, run)).catch(() => {});
  }
}

/** What happens in a run, as it happens, for those who watch in the process that drives it. */
export class Feed {
  readonly #outlet: Outlet;
  readonly #info: RunInfo;
  readonly #subscriptions = new Set<Subscription>();
  #seq: number;
  #streams: Partial<Record<Kind, TextStream>> = {};
  /** The reply so far, for a watcher who joins in the middle of it. */
  #partial: Record<Kind, string> = { reasoning: "", text: "" };

  constructor(outlet: Outlet, info: RunInfo, seq: number) {
    this.#outlet = outlet;
    this.#info = info;
    this.#seq = seq;
  }

  subscribe(): Subscription {
    const subscription = new Subscription(this.#seq, () => this.#subscriptions.delete(subscription));
    for (const kind of ["reasoning", "text"] as const) {
      if (this.#partial[kind]) subscription.push(this.#deltaEvent(kind, this.#partial[kind]));
    }
    this.#subscriptions.add(subscription);
    return subscription;
  }

  delta(kind: Kind, text: string): void {
    this.#streams[kind] ??= this.#outlet.redactor.stream();
    this.#emitDelta(kind, this.#streams[kind](text, false));
  }

  /** Lets out what redaction was holding back. */
  endReply(): void {
    for (const kind of ["reasoning", "text"] as const) this.#emitDelta(kind, this.#streams[kind]?.("", true) ?? "");
    this.#streams = {};
  }

  retrying(delayMs: number, reason: string): void {
    this.#streams = {};
    this.#partial = { reasoning: "", text: "" };
    this.#emit({
      type: "model.retrying",
      runId: this.#info.runId,
      traceId: this.#info.traceId,
      delayMs,
      reason: this.#outlet.redactor.text(reason),
    });
  }

  entry(entry: Entry): void {
    this.#seq = entry.seq;
    if (entry.type === "model.replied") this.#partial = { reasoning: "", text: "" };
    for (const subscription of this.#subscriptions) subscription.push(entry);
  }

  close(): void {
    for (const subscription of this.#subscriptions) subscription.end();
  }

  #deltaEvent(kind: Kind, text: string): LiveEvent {
    const { runId, traceId } = this.#info;
    return { type: kind === "text" ? "text.delta" : "reasoning.delta", runId, traceId, text };
  }

  #emitDelta(kind: Kind, text: string): void {
    if (!text) return;
    this.#partial[kind] += text;
    this.#emit(this.#deltaEvent(kind, text));
  }

  #emit(event: LiveEvent): void {
    for (const subscription of this.#subscriptions) subscription.push(event);
    this.#outlet.tell(event, this.#info);
  }
}
