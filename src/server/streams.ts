import type { RunEvent } from "../core/events.js";
import type { RunHandle } from "../runtime/api.js";
import { HttpError, httpErrorOf } from "./errors.js";
import type { Metrics } from "./metrics.js";
import type { Settings } from "./options.js";
import { SSE } from "./schemas.js";
import { Tally } from "./tally.js";

/** Turns a run's events into one protocol's SSE text. */
export interface Format {
  readonly headers?: Readonly<Record<string, string>>;
  /** Empty for an event that the protocol leaves out. */
  frame(event: RunEvent): string;
  /** Also called where the stream is cut short, by a shutdown or a failing store. */
  end(): string;
}

// `no-transform` and `x-accel-buffering` keep compressors and nginx from holding events back.
const HEADERS = { "content-type": SSE, "cache-control": "no-cache, no-transform", "x-accel-buffering": "no" };

/** The open event streams. Each takes an event only when its reader wants one, so none has a queue of its own. */
export class Streams {
  readonly #settings: Settings;
  readonly #places = new Tally();
  readonly #stops = new Set<AbortController>();

  constructor(settings: Settings, metrics: Metrics) {
    this.#settings = settings;
    metrics.gauge("tsmanus_streams_open", "Open event streams.", () => this.size);
  }

  get size(): number {
    return this.#places.total;
  }

  /** Call it first, so that no run begins whose stream is then refused. */
  checkRoom(tenant: string): void {
    const { maxStreamsPerTenant } = this.#settings.limits;
    if (this.#places.of(tenant) < maxStreamsPerTenant) return;
    throw new HttpError("too_many_streams", `A tenant may have ${maxStreamsPerTenant} streams open. Close one.`);
  }

  open(tenant: string, run: RunHandle, format: Format, after?: string): Response {
    const stop = new AbortController();
    const events = run.events({ after, signal: stop.signal })[Symbol.asyncIterator]();
    let release: (() => void) | undefined;
    let isOver = false;
    const finish = (): void => {
      if (isOver) return;
      isOver = true;
      stop.abort();
      events.return?.().catch(() => {});
      release?.();
    };
    const pull = async (body: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      // Not before the first read: the body of an answer to HEAD is never read, nor cancelled.
      if (!release) {
        release = this.#hold(tenant, stop, body);
        return body.enqueue(Buffer.from(": connected\n\n"));
      }
      const text = await this.#nextFrame(run, events, format);
      if (isOver) return;
      if (text !== undefined) return body.enqueue(Buffer.from(text));
      finish();
      const last = format.end();
      if (last) body.enqueue(Buffer.from(last));
      body.close();
    };
    const headers = { ...HEADERS, "x-run-id": run.id, ...format.headers };
    return new Response(new ReadableStream({ pull, cancel: finish }, { highWaterMark: 0 }), { headers });
  }

  endAll(): void {
    for (const stop of this.#stops) stop.abort();
  }

  #hold(tenant: string, stop: AbortController, body: ReadableStreamDefaultController<Uint8Array>): () => void {
    const leave = this.#places.take(tenant);
    const heartbeat = setInterval(() => {
      if (body.desiredSize === 0) body.enqueue(Buffer.from(": heartbeat\n\n"));
    }, this.#settings.heartbeatMs).unref();
    this.#stops.add(stop);
    return () => {
      clearInterval(heartbeat);
      this.#stops.delete(stop);
      leave();
    };
  }

  /** Nothing at the end. */
  async #nextFrame(run: RunHandle, events: AsyncIterator<RunEvent>, format: Format): Promise<string | undefined> {
    try {
      for (let next = await events.next(); !next.done; next = await events.next()) {
        const text = format.frame(next.value);
        if (text) return text;
      }
    } catch (err) {
      if (httpErrorOf(err).isFault) this.#settings.logger.error({ err, runId: run.id }, "A stream broke off");
    }
    return undefined;
  }
}
