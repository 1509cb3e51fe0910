import { getProxyForUrl } from "proxy-from-env";
import { TSManusError } from "../../core/errors.js";
import { proxyLogin } from "./dial.js";
import type { Endpoint } from "./endpoint.js";
import { isInNoProxy } from "./no-proxy.js";
import { Pool } from "./pool.js";

/** All models in the process share one pool for each server. */
const pools = new Map<string, Pool>();

/** The way to an endpoint: direct, or through the proxy that the environment names. */
export interface Upstream {
  /** The proxy's origin, without credentials. */
  readonly proxy: string | undefined;
  readonly pool: Pool;
  readonly path: string;
  /** Names and values in turn. */
  readonly headers: string[];
}

export async function openUpstream({ url, headers }: Endpoint): Promise<Upstream> {
  const proxy = proxyFor(url);
  // undici's entry takes three times as long to load, and replaces the dispatcher of the application's own `fetch`.
  // @ts-expect-error The file has no types.
  const { default: Client } = await import("undici/lib/dispatcher/client.js");
  // Plain HTTP is handed to the proxy with its full URL, since many proxies tunnel to port 443 only.
  const forwarder = url.protocol === "http:" ? proxy : undefined;
  const key = `${url.origin} ${proxy?.href}`;
  const pool = pools.get(key) ?? (forwarder ? new Pool(Client, forwarder, undefined) : new Pool(Client, url, proxy));
  pools.set(key, pool);
  const all = { host: url.host, "accept-encoding": "identity", ...headers, ...(forwarder && proxyLogin(forwarder)) };
  return {
    proxy: proxy?.origin,
    pool,
    path: forwarder ? url.href : url.pathname + url.search,
    headers: Object.entries(all).flat(),
  };
}

export function proxyFor(url: URL): URL | undefined {
  const setting = getProxyForUrl(url.href);
  if (!setting || isInNoProxy(url)) return undefined;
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
