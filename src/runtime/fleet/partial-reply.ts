import type { Entry } from "../../core/entries.js";
import type { LiveEvent } from "../../core/events.js";
import type { Redactor } from "../events/redactor.js";
import type { LiveUpdate } from "./messages.js";

type Own = "reasoning.delta" | "text.delta";

/**
 * The reply that another process is streaming, as far as watchers here have been given it. Whatever updates are
 * lost, late or repeated, what they get is the start of the reply, and all of it before its `model.replied`.
 */
export class PartialReply {
  /** Updates are being held back, because some before them are missing. */
  hasGap = false;
  readonly #ids: { readonly runId: string; readonly traceId: string };
  readonly #redactor: Redactor;
  #given: Record<Own, string> = { "reasoning.delta": "", "text.delta": "" };
  /** Updates from before this entry belong to a reply that is over. */
  #begunAt: number;
  readonly #followedFrom: number;
  readonly #childrenAt = new Map<string, number>();

  /** Watchers read the entries up to `seq` from the store. */
  constructor(runId: string, traceId: string, redactor: Redactor, seq: number) {
    this.#begunAt = this.#followedFrom = seq;
    this.#ids = { runId, traceId };
    this.#redactor = redactor;
  }

  /** For a watcher who joins now. */
  soFar(): LiveEvent[] {
    return (["reasoning.delta", "text.delta"] as const).flatMap((type) => this.#extend(type, this.#given[type], ""));
  }

  /** What watchers get for an update. */
  take({ event, after, offset, isRepeat }: LiveUpdate): LiveEvent[] {
    if (event.runId !== this.#ids.runId)
      return after < (this.#childrenAt.get(event.runId) ?? this.#followedFrom) ? [] : [event];
    if (event.type === "tool.progress") return after < this.#begunAt ? [] : [event];
    if (after < this.#begunAt || event.type === "child.delta") return [];
    if (event.type === "model.retrying") {
      this.#forget();
      return [event];
    }
    const restart = offset === 0 && !isRepeat && this.#given[event.type] ? this.restart("The reply began again.") : [];
    const given = this.#given[event.type];
    const from = offset ?? given.length;
    this.hasGap = from > given.length;
    return this.hasGap ? [] : [...restart, ...this.#extend(event.type, given.slice(0, from) + event.text)];
  }

  /** What watchers get before an entry. */
  before(entry: Entry): LiveEvent[] {
    if (entry.runId !== this.#ids.runId) return [];
    const events: LiveEvent[] = [];
    if (entry.type === "run.resumed") events.push(...this.restart("Another worker has taken the run over."));
    else if (entry.type === "child.advanced") this.#childrenAt.set(entry.childRunId, entry.seq);
    else if (entry.type !== "model.replied") return [];
    else {
      const text = this.#redactor.text(entry.message.text);
      if (!text.startsWith(this.#given["text.delta"])) events.push(...this.restart("The reply began again."));
      events.push(...this.#extend("text.delta", text));
    }
    this.#begunAt = entry.seq;
    this.#forget();
    return events;
  }

  #extend(type: Own, whole: string, given: string = this.#given[type]): LiveEvent[] {
    if (whole.length <= given.length) return [];
    this.#given[type] = whole;
    return [{ type, ...this.#ids, text: whole.slice(given.length) }];
  }

  /** Tells watchers to drop what they have of the reply. */
  restart(reason: string): LiveEvent[] {
    const hadText = Object.values(this.#given).some(Boolean);
    this.#forget();
    return hadText ? [{ type: "model.retrying", ...this.#ids, delayMs: 0, reason }] : [];
  }

  #forget(): void {
    this.#given = { "reasoning.delta": "", "text.delta": "" };
    this.hasGap = false;
  }
}
