import { setTimeout as sleep } from "node:timers/promises";
import {
  type FetchLike,
  INTERNAL_ERROR,
  isJSONRPCRequest,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { Agent, fetch, ProxyAgent, type RequestInit } from "undici";
import { proxyFor } from "../../models/http/route.js";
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

export function httpLink({ url: address, headers }: McpUrlOptions): Link {
  const url = new URL(address);
  const proxy = proxyFor(url);
  const dispatcher = proxy ? new ProxyAgent({ uri: proxy.href, ...LIMITS }) : new Agent(LIMITS);
  const transport = new WatchfulTransport(url, {
    requestInit: { headers },
    fetch: ((target, init) => fetch(target, { ...(init as RequestInit), dispatcher })) as FetchLike,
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
