import type { LiveEvent, RunEvent, StoredEvent } from "../core/events.js";

type Kind = "reasoning" | "text";

const KINDS: readonly Kind[] = ["reasoning", "text"];

/**
 * Makes one reply of the deltas of several connections. The server sends each new connection the reply so far, and what
 * the reader already has is cut from that. Where the two differ, `model.retrying` tells the reader to drop its part.
 */
export class DeltaJoiner {
  readonly #runId: string;
  #traceId = "";
  /** What the reader has of the reply under way. */
  #given: Record<Kind, string> = { reasoning: "", text: "" };
  /** The end of that, which this connection has not yet repeated. */
  #ahead: Record<Kind, string> = { reasoning: "", text: "" };
  /** The children that are in mid-reply. */
  readonly #children = new Set<string>();

  constructor(runId: string) {
    this.#runId = runId;
  }

  /** Call it at the start of each connection. A child's reply is not repeated, and would go on after a gap. */
  reconnected(): RunEvent[] {
    this.#ahead = { ...this.#given };
    const dropped = [...this.#children].map((runId) => this.#dropEvent(runId));
    this.#children.clear();
    return dropped;
  }

  /** What the reader gets for this event. */
  take(event: RunEvent): RunEvent[] {
    this.#traceId = event.traceId;
    if (event.runId !== this.#runId) return [this.#ofChild(event)];
    switch (event.type) {
      case "text.delta":
      case "reasoning.delta":
        return this.#add(event.type === "text.delta" ? "text" : "reasoning", event.text);
      case "model.replied":
        return [...this.#rest(event), event];
      case "model.retrying":
        this.#forget();
        return [event];
      case "run.resumed":
        // Its last owner died or let go, so the model starts again.
        return this.#forget() ? [this.#dropEvent(this.#runId), event] : [event];
      case "run.waiting":
      case "run.finished":
        this.#forget();
        this.#children.clear();
        return [event];
      default:
        return [event];
    }
  }

  #ofChild(event: RunEvent): RunEvent {
    if (event.type === "child.delta") this.#children.add(event.runId);
    if (event.type === "model.replied" || event.type === "model.retrying" || event.type === "run.finished")
      this.#children.delete(event.runId);
    // A child may speak for its parent. The server then counts the reply so far from the child's last stored event.
    if ("cursor" in event) this.#forget();
    return event;
  }

  #add(kind: Kind, text: string): RunEvent[] {
    const ahead = this.#ahead[kind];
    if (!ahead.startsWith(text) && !text.startsWith(ahead)) return this.#startAgain(kind, text);
    const news = text.slice(ahead.length);
    this.#ahead[kind] = ahead.slice(text.length);
    this.#given[kind] += news;
    return this.#deltaEvents(kind, news);
  }

  #startAgain(kind: Kind, text: string): RunEvent[] {
    const repeated = (each: Kind): string =>
      this.#given[each].slice(0, this.#given[each].length - this.#ahead[each].length) + (each === kind ? text : "");
    const reply = { reasoning: repeated("reasoning"), text: repeated("text") };
    this.#forget();
    return [this.#dropEvent(this.#runId), ...KINDS.flatMap((each) => this.#add(each, reply[each]))];
  }

  /** The end of a reply that was finished between two connections. */
  #rest({ message }: StoredEvent & { type: "model.replied" }): RunEvent[] {
    const given = this.#given;
    const wasCut = KINDS.some((kind) => this.#ahead[kind]);
    this.#forget();
    if (!wasCut) return [];
    const whole = { reasoning: message.reasoning ?? "", text: message.text };
    if (KINDS.every((kind) => whole[kind].startsWith(given[kind])))
      return KINDS.flatMap((kind) => this.#deltaEvents(kind, whole[kind].slice(given[kind].length)));
    return [this.#dropEvent(this.#runId), ...KINDS.flatMap((kind) => this.#deltaEvents(kind, whole[kind]))];
  }

  /** Whether there was anything to forget. */
  #forget(): boolean {
    const hadText = KINDS.some((kind) => this.#given[kind]);
    this.#given = { reasoning: "", text: "" };
    this.#ahead = { reasoning: "", text: "" };
    return hadText;
  }

  #deltaEvents(kind: Kind, text: string): LiveEvent[] {
    return text ? [{ type: `${kind}.delta`, runId: this.#runId, traceId: this.#traceId, text }] : [];
  }

  #dropEvent(runId: string): LiveEvent {
    return { type: "model.retrying", runId, traceId: this.#traceId, delayMs: 0, reason: "The reply was interrupted." };
  }
}
