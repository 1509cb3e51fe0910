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
import { WholeLines } from "./lines.js";
import { type Link, MAX_MESSAGE_BYTES } from "./link.js";
import type { McpUrlOptions } from "./options.js";

const GOODBYE_MS = 1_000;
/** A call's own timeout is the only one. */
const LIMITS = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_MESSAGE_BYTES };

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
    const marking = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, output) => output.enqueue(mark(lines.add(chunk))),
      flush: (output) => output.enqueue(mark(lines.take())),
    });
    return new Response(response.body.pipeThrough(marking), {
      status: response.status,
      headers: [...response.headers],
    });
  };
}

export function httpLink({ url: address, headers }: McpUrlOptions): Link {
  const url = new URL(address);
  const proxy = proxyFor(url);
  const dispatcher = proxy ? new ProxyAgent({ uri: proxy.href, ...LIMITS }) : new Agent(LIMITS);
  const transport = new WatchfulTransport(url, {
    requestInit: { headers },
    fetch: exactFetch(dispatcher),
  });
  return {
    transport,
    ending: () => undefined,
    async close(): Promise<void> {
      const goodbye = transport.terminateSession().catch(() => undefined);
      await Promise.race([goodbye, sleep(GOODBYE_MS, undefined, { ref: false })]);
      await transport.close();
      await dispatcher.destroy();
    },
  };
}
