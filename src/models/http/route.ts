import http from "node:http";
import { unescape as decode } from "node:querystring";
import { urlToHttpOptions } from "node:url";
import { getProxyForUrl } from "proxy-from-env";
import { TSManusError } from "../../core/errors.js";
import type { Endpoint } from "./endpoint.js";

const POOL: http.AgentOptions = { keepAlive: true, keepAliveMsecs: 30_000, maxFreeSockets: 1024 };

/** All models in the process share one pool for each server. Node does not let an idle socket hold the process. */
const pools = new Map<string, http.Agent>();

/** The way to an endpoint: direct, or through the proxy that the environment names. */
export interface Route {
  /** The proxy's origin, without credentials. */
  readonly proxy: string | undefined;
  post(bytes: number, signal: AbortSignal, traceparent?: string): http.ClientRequest;
  closeIdle(): void;
}

export async function openRoute({ url, headers }: Endpoint): Promise<Route> {
  const proxy = proxyFor(url);
  const tunnelled = proxy !== undefined && url.protocol === "https:";
  // Plain HTTP is handed to the proxy with its full URL, since many proxies tunnel to port 443 only.
  const forwarder = tunnelled ? undefined : proxy;
  const { protocol, hostname, port } = urlToHttpOptions(forwarder ?? url);
  const path = forwarder ? url.href : url.pathname + url.search;
  const client = protocol === "https:" ? (await import("node:https")).default : http;
  const fresh = tunnelled ? new (await import("./tunnel.js")).Tunnel(proxy, POOL) : new client.Agent(POOL);
  const key = `${url.origin} ${proxy?.href}`;
  const agent = pools.get(key) ?? fresh;
  pools.set(key, agent);

  // As a flat list, headers skip Node's per-request header table.
  const fixed = Object.entries({ host: url.host, "accept-encoding": "identity", ...headers }).flat();
  if (forwarder?.username) {
    const credentials = Buffer.from(`${decode(forwarder.username)}:${decode(forwarder.password)}`);
    fixed.push("proxy-authorization", `Basic ${credentials.toString("base64")}`);
  }
  return {
    proxy: proxy?.origin,
    post(bytes: number, abandoned: AbortSignal, traceparent?: string): http.ClientRequest {
      const headers = [...fixed, "content-length", String(bytes)];
      if (traceparent) headers.push("traceparent", traceparent);
      const options = { protocol, hostname, port, path, method: "POST", agent, headers };
      return client.request(tunnelled ? Object.assign(options, { abandoned }) : options);
    },
    closeIdle(): void {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    },
  };
}

function proxyFor(url: URL): URL | undefined {
  const setting = getProxyForUrl(url.href);
  if (!setting) return undefined;
  // A bare host:port means a plain HTTP proxy, as it does to curl. The library would give it the target's scheme.
  const bare = setting.replace(/^https:\/\//, "");
  const isBare = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"].some((name) => process.env[name] === bare);
  const address = isBare && !bare.includes("://") ? `http://${bare}` : setting;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new TSManusError(
    "model_error",
    `The proxy for ${url.host} is not an http:// or https:// URL, and SOCKS is not supported. ` +
      "Correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or list the host in NO_PROXY.",
  );
}
