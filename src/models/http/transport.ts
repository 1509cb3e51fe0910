import type { ClientRequest, IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Endpoint } from "./endpoint.js";
import { connectionFailure, unusableReply } from "./failures.js";
import { providerError } from "./provider-errors.js";
import { openRoute, type Route } from "./route.js";

const LONGEST_ERROR_BODY = 64 * 1024;
const ERROR_BODY_WAIT_MS = 3_000;

/** Turns the body of a successful response into a value. Whatever it throws rejects the request. */
export interface BodyReader<T> {
  /** Once it has all it needs, it returns how many more milliseconds the rest of the body is worth waiting for. */
  feed(text: string): number | undefined;
  /** Called however the body ended, a broken connection included: the reader knows whether it has enough. */
  end(): T;
}

type ReaderFactory<T> = (headers: IncomingHttpHeaders) => BodyReader<T>;

/** Posts JSON to one endpoint. Every ending returns the connection to the pool or closes it. */
export class Transport {
  readonly #endpoint: Endpoint;
  #route: Route | undefined;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** `body` must not change until this settles. On abort it rejects with the signal's reason. */
  async post<T>(
    body: readonly Buffer[],
    signal: AbortSignal,
    readerFor: ReaderFactory<T>,
    traceparent?: string,
  ): Promise<T> {
    this.#route ??= await openRoute(this.#endpoint);
    signal.throwIfAborted();
    return exchange(this.#endpoint, this.#route, body, signal, readerFor, traceparent);
  }

  closeIdle(): void {
    this.#route?.closeIdle();
  }
}

function exchange<T>(
  endpoint: Endpoint,
  route: Route,
  body: readonly Buffer[],
  signal: AbortSignal,
  readerFor: ReaderFactory<T>,
  traceparent: string | undefined,
): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    let request: ClientRequest;
    let reader: BodyReader<T> | undefined;
    let linger: NodeJS.Timeout | undefined;
    let settled = false;

    function release(): void {
      settled = true;
      clearTimeout(linger);
      signal.removeEventListener("abort", abort);
    }

    function fail(error: unknown): void {
      if (settled) return;
      release();
      request.destroy();
      reject(error);
    }

    function abort(): void {
      fail(signal.reason);
    }

    function conclude(): void {
      if (settled) return;
      try {
        const value = (reader as BodyReader<T>).end();
        release();
        resolve(value);
      } catch (error) {
        release();
        reject(error);
      }
    }

    function hangUp(): void {
      if (settled) return;
      request.destroy();
      conclude();
    }

    function waitAtMost(ms: number): void {
      clearTimeout(linger);
      linger = setTimeout(hangUp, ms);
    }

    function receive(response: IncomingMessage): void {
      const { statusCode: status = 0, headers } = response;
      const accepted = status >= 200 && status < 300;
      const current = accepted ? readerFor(headers) : errorReader(endpoint, status, headers);
      reader = current;
      response.setEncoding("utf8").on("end", conclude).on("error", hangUp);
      response.on("data", (text: string) => {
        if (settled) return;
        try {
          const worthMs = current.feed(text);
          if (worthMs !== undefined && !response.complete && !settled) waitAtMost(worthMs);
        } catch (error) {
          fail(error);
        }
      });
      const encoding = headers["content-encoding"] ?? "identity";
      if (!accepted) waitAtMost(ERROR_BODY_WAIT_MS);
      else if (encoding !== "identity") fail(unusableReply(endpoint, `a body in ${encoding}, which was not asked for`));
    }

    function send(mayResend: boolean): void {
      const bytes = body.reduce((sum, part) => sum + part.length, 0);
      const sent = route.post(bytes, signal, traceparent);
      request = sent;
      sent.on("response", receive).on("error", (error: NodeJS.ErrnoException) => {
        if (settled || sent !== request) return;
        if (reader) return hangUp();
        const stale = sent.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        if (!stale || !mayResend) return fail(connectionFailure(endpoint, error, route.proxy));
        // The pool hands out its newest socket first, so the others are staler still.
        route.closeIdle();
        send(false);
      });
      // Node holds these until it has a socket, then sends them with the headers in one system call.
      for (let i = 0; i < body.length - 1; i++) sent.write(body[i]);
      sent.end(body.at(-1));
    }

    send(true);
    signal.addEventListener("abort", abort);
  });
}

function errorReader(endpoint: Endpoint, status: number, headers: IncomingHttpHeaders): BodyReader<never> {
  let text = "";
  function end(): never {
    throw providerError(endpoint, text.slice(0, LONGEST_ERROR_BODY), status, headers);
  }
  return {
    end,
    feed(piece: string): undefined {
      text += piece;
      if (text.length > LONGEST_ERROR_BODY) end();
    },
  };
}
