import { type Bus, MAX_MESSAGE_BYTES } from "../../core/queue.js";
import { head } from "../../core/text.js";
import { detached } from "../detach.js";
import { type LiveNotice, type Notice, topics } from "./notices.js";

/** Deltas within this time travel as one. */
const GATHER_MS = 25;
/** JSON may take six bytes for one character. */
const PIECE_CHARS = 1_000;
const ENVELOPE_BYTES = 200;

/** Tells other processes what happens in runs. */
export class Broadcast {
  readonly #bus: Bus;
  readonly #from: string;
  readonly #pending = new Map<string, Notice[]>();
  #timer: NodeJS.Timeout | undefined;
  /** PostgreSQL would deliver two equal messages of one transaction once. */
  #serial = 0;

  constructor(bus: Bus, from: string) {
    this.#bus = bus;
    this.#from = from;
  }

  add(runId: string, notice: Notice): void {
    const notices = this.#pending.get(runId) ?? [];
    const joined = join(notices.at(-1), notice);
    if (joined === undefined) notices.push(notice);
    else notices[notices.length - 1] = joined;
    this.#pending.set(runId, notices);
    this.#timer ??= detached(() => setTimeout(() => this.flush(), GATHER_MS));
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [runId, notices] of this.#pending) {
      for (const group of pack(notices.flatMap(cut))) {
        const envelope = `"from":${JSON.stringify(this.#from)},"serial":${this.#serial++}`;
        this.#bus.publish(topics.run(runId), `{${envelope},"notices":[${group.join()}]}`);
      }
    }
    this.#pending.clear();
  }
}

function join(last: Notice | undefined, next: Notice): Notice | undefined {
  if (typeof last !== "object" || typeof next !== "object")
    return typeof last === "number" && typeof next === "number" ? Math.max(last, next) : undefined;
  const [first, second] = [last.event, next.event];
  if (!("text" in first && "text" in second) || first.type !== second.type || first.runId !== second.runId)
    return undefined;
  if (last.after !== next.after || last.isRepeat || next.isRepeat) return undefined;
  return { ...last, event: { ...first, text: first.text + second.text } };
}

function cut(notice: Notice): Notice[] {
  if (typeof notice === "number") return [notice];
  const { event, offset } = notice;
  if (!("text" in event)) return [{ ...notice, event: { ...event, reason: head(event.reason, PIECE_CHARS) } }];
  const pieces: LiveNotice[] = [];
  for (let at = 0; at < event.text.length; ) {
    const text = head(event.text.slice(at), PIECE_CHARS);
    pieces.push({ ...notice, event: { ...event, text }, offset: offset === undefined ? undefined : offset + at });
    at += text.length;
  }
  return pieces;
}

/** The notices as JSON, in groups that each fit a message. */
function pack(notices: readonly Notice[]): string[][] {
  const groups: string[][] = [];
  let room = 0;
  for (const json of notices.map((notice) => JSON.stringify(notice))) {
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
