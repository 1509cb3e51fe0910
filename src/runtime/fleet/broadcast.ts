import { isSameCall } from "../../core/events.js";
import { type Bus, MAX_MESSAGE_BYTES } from "../../core/queue.js";
import { head } from "../../core/text.js";
import { detached } from "../detach.js";
import { type LiveUpdate, type RunUpdate, topics } from "./messages.js";

/** Deltas within this time travel as one. */
const GATHER_MS = 25;
/** JSON may take six bytes for one character. */
const PIECE_CHARS = 1_000;
const ENVELOPE_BYTES = 200;

/** Tells other processes what happens in runs. */
export class Broadcast {
  readonly #bus: Bus;
  readonly #from: string;
  readonly #pending = new Map<string, RunUpdate[]>();
  #timer: NodeJS.Timeout | undefined;
  /** PostgreSQL would deliver two equal messages of one transaction once. */
  #serial = 0;

  constructor(bus: Bus, from: string) {
    this.#bus = bus;
    this.#from = from;
  }

  add(runId: string, update: RunUpdate): void {
    const updates = this.#pending.get(runId) ?? [];
    const joined = join(updates.at(-1), update);
    if (joined === undefined) updates.push(update);
    else updates[updates.length - 1] = joined;
    this.#pending.set(runId, updates);
    this.#timer ??= detached(() => setTimeout(() => this.flush(), GATHER_MS));
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [runId, updates] of this.#pending) {
      for (const group of pack(updates.flatMap(cut))) {
        const envelope = `"from":${JSON.stringify(this.#from)},"serial":${this.#serial++}`;
        this.#bus.publish(topics.run(runId), `{${envelope},"updates":[${group.join()}]}`);
      }
    }
    this.#pending.clear();
  }
}

function join(last: RunUpdate | undefined, next: RunUpdate): RunUpdate | undefined {
  if (typeof last !== "object" || typeof next !== "object")
    return typeof last === "number" && typeof next === "number" ? Math.max(last, next) : undefined;
  const [first, second] = [last.event, next.event];
  if (second.type === "tool.progress") return isSameCall(first, second) ? next : undefined;
  if (!("text" in first && "text" in second) || first.type !== second.type || first.runId !== second.runId)
    return undefined;
  if (last.after !== next.after || last.isRepeat || next.isRepeat) return undefined;
  return { ...last, event: { ...first, text: first.text + second.text } };
}

function cut(update: RunUpdate): RunUpdate[] {
  if (typeof update === "number") return [update];
  const { event, offset } = update;
  if (event.type === "tool.progress") return [update];
  if (!("text" in event)) return [{ ...update, event: { ...event, reason: head(event.reason, PIECE_CHARS) } }];
  const pieces: LiveUpdate[] = [];
  for (let at = 0; at < event.text.length; ) {
    const text = head(event.text.slice(at), PIECE_CHARS);
    pieces.push({ ...update, event: { ...event, text }, offset: offset === undefined ? undefined : offset + at });
    at += text.length;
  }
  return pieces;
}

/** The updates as JSON, in groups that each fit a message. */
function pack(updates: readonly RunUpdate[]): string[][] {
  const groups: string[][] = [];
  let room = 0;
  for (const json of updates.map((update) => JSON.stringify(update))) {
    const bytes = Buffer.byteLength(json) + 1;
    if (bytes > room) {
      groups.push([]);
      room = MAX_MESSAGE_BYTES - ENVELOPE_BYTES;
    }
    groups.at(-1)?.push(json);
    room -= bytes;
  }
  return groups;
}
