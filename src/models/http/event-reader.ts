import type { IncomingHttpHeaders } from "node:http";
import { createParser, type EventSourceParser, type ParseError } from "eventsource-parser";
import { parseJson } from "../parse-json.js";
import type { BodyReader } from "./body-reader.js";
import type { Endpoint } from "./endpoint.js";
import { brokenReply, LONGEST_REPLY, oversizedReply, unusableReply } from "./failures.js";
import { describeText, providerError } from "./provider-errors.js";

/** Builds a value from a stream's events, or from the one JSON document that came in their place. */
export interface EventSink<T> {
  event(data: string): void;
  /** No more events are at hand, so whatever was held back to be joined must go out. */
  flush?(): void;
  document(value: unknown): void;
  /** See {@link BodyReader.feed}. */
  readonly lingerMs: number | undefined;
  result(): T;
}

/** Reads server-sent events or one JSON document. The first character decides, since content types are often wrong. */
export class EventReader<T> implements BodyReader<T> {
  readonly #endpoint: Endpoint;
  readonly #sink: EventSink<T>;
  readonly #declaredStream: boolean;
  #parser: EventSourceParser | undefined;
  #document = "";
  #events = 0;

  constructor(endpoint: Endpoint, headers: IncomingHttpHeaders, sink: EventSink<T>) {
    this.#endpoint = endpoint;
    this.#sink = sink;
    this.#declaredStream = headers["content-type"]?.includes("event-stream") ?? false;
  }

  feed(text: string): number | undefined {
    if (this.#parser) {
      const before = this.#events;
      this.#parse(text);
      // Comments do not renew the wait, or a heartbeat could hold a finished reply for ever.
      return this.#events > before ? this.#sink.lingerMs : undefined;
    }
    // trimStart also drops a byte order mark.
    const piece = this.#document ? text : text.trimStart();
    if (this.#document || /^[{[<]/.test(piece)) {
      this.#document += piece;
      if (this.#document.length > LONGEST_REPLY) throw oversizedReply(this.#endpoint);
      return undefined;
    }
    if (!piece) return undefined;
    this.#parser = createParser({
      maxBufferSize: LONGEST_REPLY,
      onError: (error) => this.#onStrayLine(error),
      onEvent: ({ event, data }) => {
        if (event === "error") throw providerError(this.#endpoint, data);
        this.#events++;
        this.#sink.event(data);
      },
    });
    return this.feed(piece);
  }

  end(): T {
    if (this.#document) this.#readDocument();
    // The last event may lack its blank line.
    this.#parse("\n\n");
    if (this.#parser && this.#events === 0 && !this.#declaredStream) {
      throw unusableReply(this.#endpoint, "text that is neither JSON nor an event stream");
    }
    return this.#sink.result();
  }

  #parse(text: string): void {
    try {
      this.#parser?.feed(text);
    } finally {
      this.#sink.flush?.();
    }
  }

  #readDocument(): void {
    if (this.#document.startsWith("<")) throw unusableReply(this.#endpoint, describeText(this.#document));
    const value = parseJson(this.#document.trimEnd());
    if (value === undefined) throw brokenReply(this.#endpoint, "is broken JSON");
    this.#sink.document(value);
  }

  /** Some servers report a failure in mid-stream as `error: {...}`, or as a bare line of JSON. */
  #onStrayLine({ type, field, value, line }: ParseError): void {
    if (type === "max-buffer-size-exceeded") throw oversizedReply(this.#endpoint);
    if (field === "error") throw providerError(this.#endpoint, value);
    if (line && /^\[?\{\s*"error"\s*:/.test(line)) throw providerError(this.#endpoint, line);
  }
}
