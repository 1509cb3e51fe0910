import { AsyncResource } from "node:async_hooks";
import type { IncomingHttpHeaders } from "node:http";
import { StringDecoder } from "node:string_decoder";
import type { Dispatcher } from "undici";
import { type BodyReader, errorReader } from "./body-reader.js";
import type { Endpoint } from "./endpoint.js";
import { connectionFailure, HUNG_UP, unusableReply } from "./failures.js";
import type { Connection } from "./pool.js";
import type { Upstream } from "./upstream.js";

const ERROR_BODY_WAIT_MS = 3_000;
/** Up to this size, one copy of a body costs less than a write for each of its parts. */
const LONGEST_JOINED_BODY = 128 * 1024;

export interface Post<T> {
  /** It must not change until the request settles. */
  readonly body: readonly Buffer[];
  readonly signal: AbortSignal;
  readonly traceparent?: string;
  /** Called for each read of the response's body, whatever it holds. */
  readonly onKeepAlive?: () => void;
  readerFor(headers: IncomingHttpHeaders): BodyReader<T>;
}

/** One request and its response. */
export class Exchange<T> implements Dispatcher.DispatchHandler {
  readonly #endpoint: Endpoint;
  readonly #upstream: Upstream;
  readonly #post: Post<T>;
  readonly #resolve: (value: T) => void;
  readonly #reject: (error: unknown) => void;
  /** A connection calls back in the `AsyncLocalStorage` state of its first request, which may be another tenant's. */
  readonly #scope = new AsyncResource("tsmanus.request");
  readonly #decoder = new StringDecoder();
  readonly #onAbort = (): void => this.#fail(this.#post.signal.reason);
  /** Absent once it is closed or given back. */
  #connection: Connection | undefined;
  #reader: BodyReader<T> | undefined;
  #unread: Buffer[] = [];
  #linger: NodeJS.Timeout | undefined;
  #wasResent = false;
  #isSettled = false;

  constructor(
    endpoint: Endpoint,
    upstream: Upstream,
    post: Post<T>,
    resolve: (value: T) => void,
    reject: (error: unknown) => void,
  ) {
    this.#endpoint = endpoint;
    this.#upstream = upstream;
    this.#post = post;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  start(): void {
    this.#post.signal.addEventListener("abort", this.#onAbort);
    this.#send();
  }

  /** undici knows this kind of handler by this method. */
  onRequestStart(): void {}

  onResponseStart(_controller: unknown, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    const accepted = status < 300;
    const encoding = headers["content-encoding"] ?? "identity";
    this.#reader = accepted ? this.#post.readerFor(headers) : errorReader(this.#endpoint, status, headers);
    if (!accepted) this.#waitAtMost(ERROR_BODY_WAIT_MS);
    else if (encoding !== "identity") {
      this.#fail(unusableReply(this.#endpoint, `a body in ${encoding}, which was not asked for`));
    }
  }

  /** The chunks of one network read are decoded and parsed together. */
  onResponseData(_controller: unknown, chunk: Buffer): void {
    if (this.#unread.push(chunk) === 1) queueMicrotask(() => this.#read());
  }

  onResponseEnd(): void {
    if (this.#connection) this.#upstream.pool.giveBack(this.#connection);
    this.#connection = undefined;
    this.#conclude();
  }

  onResponseError(_controller: unknown, error: NodeJS.ErrnoException): void {
    if (this.#isSettled) return;
    if (this.#reader) {
      this.#conclude();
    } else if (this.#connection?.isReused && !this.#wasResent && HUNG_UP.test(error.code ?? "")) {
      this.#wasResent = true;
      this.#connection.close();
      // The pool hands out its newest connection first, so the others are staler still.
      this.#upstream.pool.closeIdle();
      this.#send();
    } else {
      this.#fail(connectionFailure(this.#endpoint, error, this.#upstream.proxy));
    }
  }

  #send(): void {
    const { body: parts, traceparent } = this.#post;
    const { pool, path } = this.#upstream;
    const bytes = parts.reduce((sum, part) => sum + part.length, 0);
    const headers = [...this.#upstream.headers, "content-length", String(bytes)];
    if (traceparent) headers.push("traceparent", traceparent);
    // undici takes a list of parts too, though its types leave that out.
    const body = bytes > LONGEST_JOINED_BODY ? (parts as never) : Buffer.concat(parts, bytes);
    this.#connection = pool.take();
    this.#connection.client.dispatch({ method: "POST", path, headers, body }, this);
  }

  #read(): void {
    if (this.#unread.length === 0 || this.#isSettled) return;
    const text = this.#decoder.write(Buffer.concat(this.#unread));
    this.#unread = [];
    this.#post.onKeepAlive?.();
    try {
      const worthMs = this.#scope.runInAsyncScope(() => this.#reader?.feed(text));
      if (worthMs !== undefined && this.#connection) this.#waitAtMost(worthMs);
    } catch (error) {
      this.#fail(error);
    }
  }

  #waitAtMost(ms: number): void {
    clearTimeout(this.#linger);
    this.#linger = setTimeout(() => this.#conclude(), ms);
  }

  #conclude(): void {
    this.#read();
    if (this.#isSettled) return;
    try {
      this.#resolve(this.#scope.runInAsyncScope(() => (this.#reader as BodyReader<T>).end()));
    } catch (error) {
      this.#reject(error);
    }
    this.#release();
  }

  #fail(error: unknown): void {
    this.#reject(error);
    this.#release();
  }

  #release(): void {
    this.#isSettled = true;
    clearTimeout(this.#linger);
    this.#post.signal.removeEventListener("abort", this.#onAbort);
    this.#connection?.close();
    this.#connection = undefined;
  }
}
