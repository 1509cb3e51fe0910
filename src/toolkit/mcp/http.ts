import { setTimeout as sleep } from "node:timers/promises";
import {
  type FetchLike,
  INTERNAL_ERROR,
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { Agent, type Dispatcher, fetch, ProxyAgent, type RequestInit } from "undici";
import { markIntegers, unmarkIntegers, withoutMarks } from "../../core/large-integers.js";
import { proxyFor } from "../../models/http/upstream.js";
import { withAccess } from "./access.js";
import { WholeLines } from "./lines.js";
import { type Link, MAX_MESSAGE_BYTES } from "./link.js";
import type { McpUrlOptions } from "./options.js";
import { SseTransport } from "./sse.js";

const GOODBYE_MS = 1_000;
/** A call's own timeout is the only one. */
const LIMITS = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_MESSAGE_BYTES };
/** One stream carries every message of the older transport, so the size of each is checked as it is read. */
const SSE_LIMITS = { ...LIMITS, maxResponseSize: -1 };
const EVENT_END = /(^|\n)\r?\n|\r\r/;

/** Fails a request whose stream ends without an answer. The SDK would leave it to time out. */
class WatchfulTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: INTERNAL_ERROR, message: "the connection ended before the answer" };
    // The client ignores a second answer to a request.
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { onRequestStreamEnd, ...options });
  }
}

/** The SDK writes and parses the JSON, so large integers are marked for as long as they are in its hands. */
function exactFetch(dispatcher: Dispatcher): FetchLike {
  return async (target, init = {}) => {
    const headers = [...new Headers(init.headers)].map(([name, value]) => [name, withoutMarks(value)]);
    const body = typeof init.body === "string" ? unmarkIntegers(init.body) : init.body;
    const response = (await fetch(target, {
      ...init,
      headers,
      body,
      dispatcher,
    } as RequestInit)) as unknown as Response;
    if (!response.ok || !response.body) return response;
    const isStream = response.headers.get("content-type")?.includes("event-stream");
    const mark = (text: string): Buffer =>
      Buffer.from(isStream ? text.replace(/(?<=^|[\r\n])data:[^\r\n]*/g, markIntegers) : markIntegers(text));
    const lines = new WholeLines();
    let bytes = 0;
    const marking = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, output): void {
        const text = lines.add(chunk);
        bytes = isStream && EVENT_END.test(text) ? 0 : bytes + chunk.length;
        if (bytes > MAX_MESSAGE_BYTES) throw new Error(`it sent a message of more than ${MAX_MESSAGE_BYTES} bytes`);
        output.enqueue(mark(text));
      },
      flush: (output) => output.enqueue(mark(lines.take())),
    });
    return new Response(response.body.pipeThrough(marking), {
      status: response.status,
      headers: [...response.headers],
    });
  };
}

export function httpLink(options: McpUrlOptions, isSse: boolean): Link {
  const { headers } = options;
  const url = new URL(options.url);
  const dispatcher = dispatcherFor(url, isSse ? SSE_LIMITS : LIMITS);
  const send = withAccess(exactFetch(dispatcher), options);
  const transport = isSse
    ? new SseTransport(url, headers, send)
    : new WatchfulTransport(url, { requestInit: { headers }, fetch: send });
  async function stop(): Promise<void> {
    const goodbye = "terminateSession" in transport && transport.terminateSession().catch(() => undefined);
    await Promise.race([goodbye, sleep(GOODBYE_MS, undefined, { ref: false })]);
    await transport.close();
    await dispatcher.destroy();
  }
  let closing: Promise<void> | undefined;
  return { transport, ending: () => undefined, close: () => (closing ??= stop()) };
}

/** Direct, or through the proxy that the environment names for this URL. */
export function dispatcherFor(url: URL, limits: Agent.Options): Dispatcher {
  const proxy = proxyFor(url);
  return proxy ? new ProxyAgent({ ...limits, uri: proxy.href }) : new Agent(limits);
}
