import { once } from "node:events";
import { request as httpRequest, type IncomingMessage, type RequestOptions } from "node:http";
import { request as httpsRequest } from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { pipeline, type Readable, type Transform } from "node:stream";
import { connect } from "node:tls";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { TSManusError } from "../../core/errors.js";
import { dial } from "../../models/http/dial.js";
import { proxyFor } from "../../models/http/upstream.js";
import { hostOf, portOf } from "./allow-list.js";

const USER_AGENT = "Mozilla/5.0 (compatible; TSManus)";

const DECOMPRESSORS: ReadonlyMap<string, () => Transform> = new Map([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

export interface WebRequest {
  readonly url: URL;
  /** Where to connect, through a proxy too, in place of looking the name up. */
  readonly addresses?: readonly string[];
  readonly headers: Readonly<Record<string, string>>;
  /** Makes it a POST. */
  readonly body?: string;
  readonly signal: AbortSignal;
}

export interface Body {
  readonly bytes: Buffer;
  readonly isCut: boolean;
}

/** One request on a connection of its own. It follows no redirect. The caller reads or destroys the response. */
export async function send(request: WebRequest): Promise<IncomingMessage> {
  const { url, body, signal } = request;
  const outgoing = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
    method: body === undefined ? "GET" : "POST",
    headers: { host: url.host, "user-agent": USER_AGENT, "accept-encoding": "gzip, br", ...request.headers },
    signal,
    ...(await route(request)),
  });
  // Later failures reach the reader of the response.
  outgoing.on("error", () => undefined);
  const [response] = await once(outgoing.end(body), "response", { signal });
  return response as IncomingMessage;
}

async function route({ url, addresses, signal }: WebRequest): Promise<RequestOptions> {
  const proxy = proxyFor(url);
  if (!proxy) return { agent: false, lookup: addresses && answering(addresses) };
  const host = hostOf(url);
  const target = addresses?.find((address) => isIP(address) === 4) ?? addresses?.[0] ?? host;
  const socket = await dial(
    new URL(`http://${isIP(target) === 6 ? `[${target}]` : target}:${portOf(url)}`),
    proxy,
    signal,
  );
  const servername = isIP(host) ? "" : host;
  return { createConnection: () => (url.protocol === "https:" ? connect({ socket, host, servername }) : socket) };
}

function answering(addresses: readonly string[]): LookupFunction {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  const [first = ""] = addresses;
  // Not at once: a connection that fails at once would do so before the request listens for it.
  return (_host, { all }, callback) =>
    setImmediate(() => (all ? callback(null, found) : callback(null, first, isIP(first))));
}

/** Reads up to `maxBytes`, counted after decompression, and closes the connection. */
export async function readBody(response: IncomingMessage, maxBytes: number): Promise<Body> {
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of decompressed(response) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) break;
    }
    return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), isCut: size > maxBytes };
  } finally {
    response.destroy();
  }
}

function decompressed(response: IncomingMessage): Readable {
  const encoding = response.headers["content-encoding"]?.trim().toLowerCase() ?? "";
  const decompressor = DECOMPRESSORS.get(encoding);
  if (decompressor) return pipeline(response, decompressor(), () => undefined);
  // Some servers put a charset there.
  if (!/zstd|compress|,/.test(encoding)) return response;
  throw new TSManusError("invalid_input", `The server compressed its answer as ${encoding}, which cannot be read.`);
}
