import type { Entry } from "../../core/entries.js";
import type { LiveEvent } from "../../core/events.js";
import type { RunInfo } from "../../core/identity.js";
import { type Json, toJson } from "../../core/json.js";
import type { LiveOutput } from "../../core/program.js";
import type { LiveUpdate } from "../fleet/messages.js";
import type { EventDispatcher } from "./dispatcher.js";
import type { TextStream } from "./redactor.js";
import { Subscription } from "./subscription.js";

type Kind = "text" | "reasoning";

/** It must fit into one message between processes. */
const MAX_PROGRESS_BYTES = 4_000;

/** What happens in a run, as it happens, for those who watch in the process that executes it. */
export class Feed implements LiveOutput {
  readonly #events: EventDispatcher;
  readonly #info: RunInfo;
  readonly #subscriptions = new Set<Subscription>();
  #seq: number;
  #streams: Partial<Record<Kind, TextStream>> = {};
  /** The reply so far, for a watcher who joins in the middle of it. */
  #partial: Record<Kind, string> = { reasoning: "", text: "" };
  /** The latest of each call under way, likewise. */
  #progress: Map<string, LiveEvent> | undefined;

  /** Set where other processes may be watching. */
  tap: ((update: LiveUpdate) => void) | undefined;
  #parent: Feed | undefined;
  #children: Set<Feed> | undefined;
  #speaksForParent = false;

  constructor(events: EventDispatcher, info: RunInfo, seq: number) {
    this.#events = events;
    this.#info = info;
    this.#seq = seq;
  }

  /** From now on the parent's watchers see this run's text too: as the parent's own, or as a child's. */
  joinTo(parent: Feed, speaksForParent: boolean): void {
    this.#parent = parent;
    parent.#children = (parent.#children ?? new Set()).add(this);
    this.#speaksForParent = speaksForParent;
  }

  subscribe(): Subscription {
    const subscription = new Subscription(this.#seq, () => this.#subscriptions.delete(subscription));
    for (const event of this.#soFar()) subscription.push(event);
    this.#subscriptions.add(subscription);
    return subscription;
  }

  /** For another process that has missed the start of the reply. */
  repeat(): void {
    for (const event of this.#soFar()) this.tap?.({ event, after: this.#seq, offset: 0, isRepeat: true });
  }

  /** Takes a live event of a child, or of that child's descendants. */
  forward(event: LiveEvent, asOwn: boolean): void {
    if (asOwn && event.type !== "tool.progress") {
      if (event.type === "model.retrying") this.#forgetPartial();
      else this.#partial[event.type === "reasoning.delta" ? "reasoning" : "text"] += event.text;
      this.#publish({ ...event, runId: this.#info.runId });
    } else if (event.type !== "reasoning.delta") {
      this.#publish(event.type === "text.delta" ? { ...event, type: "child.delta" } : event);
    }
  }

  delta(kind: Kind, text: string): void {
    this.#streams[kind] ??= this.#events.redactor.stream();
    this.#emitDelta(kind, this.#streams[kind](text, false));
  }

  /** Lets out what redaction was holding back. */
  endReply(): void {
    for (const kind of ["reasoning", "text"] as const) this.#emitDelta(kind, this.#streams[kind]?.("", true) ?? "");
    this.#streams = {};
  }

  retrying(delayMs: number, reason: string): void {
    this.#streams = {};
    this.#forgetPartial();
    this.#emit({
      type: "model.retrying",
      runId: this.#info.runId,
      traceId: this.#info.traceId,
      delayMs,
      reason: this.#events.redactor.text(reason),
    });
  }

  progress(callId: string, tool: string, given: unknown): void {
    const { runId, traceId } = this.#info;
    const event = { type: "tool.progress", runId, traceId, callId, tool, data: this.#progressData(given) } as const;
    this.#progress ??= new Map();
    this.#progress.set(callId, event);
    this.#emit(event);
  }

  entry(entry: Entry): void {
    this.#seq = entry.seq;
    if (entry.type === "tool.finished" || entry.type === "tool.waiting") this.#progress?.delete(entry.callId);
    if (entry.type === "model.replied" || entry.type === "child.advanced") this.#forgetPartial();
    for (const subscription of this.#subscriptions) subscription.push(entry);
  }

  close(): void {
    if (this.#parent) this.#parent.#children?.delete(this);
    for (const subscription of this.#subscriptions) subscription.end();
  }

  /** A throw would make an `external` call's outcome unknown, so what cannot be sent is replaced by the reason. */
  #progressData(given: unknown): Json {
    try {
      const data = this.#events.redactor.fields(toJson(given), true);
      const bytes = Buffer.byteLength(JSON.stringify(data));
      return bytes <= MAX_PROGRESS_BYTES
        ? data
        : `(left out: it has ${bytes} bytes, and the limit is ${MAX_PROGRESS_BYTES})`;
    } catch {
      return "(left out: it cannot be written as JSON)";
    }
  }

  #forgetPartial(): void {
    this.#partial = { reasoning: "", text: "" };
  }

  #soFar(): LiveEvent[] {
    const kinds = (["reasoning", "text"] as const).filter((kind) => this.#partial[kind]);
    return [...kinds.map((kind) => this.#deltaEvent(kind, this.#partial[kind])), ...this.#progressSoFar()];
  }

  #progressSoFar(): LiveEvent[] {
    return [
      ...(this.#progress?.values() ?? []),
      ...[...(this.#children ?? [])].flatMap((child) => child.#progressSoFar()),
    ];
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
    this.#events.emit(event, this.#info);
    this.#publish(event);
  }

  #publish(event: LiveEvent): void {
    for (const subscription of this.#subscriptions) subscription.push(event);
    this.tap?.({ event, after: this.#seq, offset: this.#offsetOf(event) });
    this.#parent?.forward(event, this.#speaksForParent && event.runId === this.#info.runId);
  }

  #offsetOf(event: LiveEvent): number | undefined {
    if (event.type !== "text.delta" && event.type !== "reasoning.delta") return undefined;
    return this.#partial[event.type === "text.delta" ? "text" : "reasoning"].length - event.text.length;
  }
}
