import { once } from "node:events";
import { readFile, stat } from "node:fs/promises";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { getMimeType } from "hono/utils/mime";
import { TSManusError } from "../../core/errors.js";
import { sha256 } from "../../core/text.js";
import { isWithin } from "../../toolkit/workspace/paths.js";

const ADDRESS = "127.0.0.1";
/** Below the ports that a system hands out by itself, and above those that browsers refuse. */
const PORTS = { first: 20_000, count: 10_000 };

export interface Site {
  /** The address and the port. */
  readonly host: string;
  close(): void;
}

/** Serves a folder on the loopback address. It gets the same port each time if it can, so that a resumed run finds it. */
export async function serveSite(folder: string): Promise<Site> {
  if (!(await stat(folder).catch(() => undefined))?.isDirectory())
    throw new TSManusError("invalid_config", `The site ${folder} is not a folder.`);
  const server = createServer(({ url = "/" }, response) => {
    send(folder, url, response).catch(() => response.writeHead(404).end("Not found"));
  });
  const listen = (port: number): Promise<unknown> => once(server.listen(port, ADDRESS), "listening");
  await listen(PORTS.first + (Number.parseInt(sha256(folder).slice(0, 8), 16) % PORTS.count)).catch(() => listen(0));
  return {
    host: `${ADDRESS}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function send(folder: string, url: string, response: ServerResponse): Promise<void> {
  const { pathname } = new URL(url, "http://site");
  const path = join(folder, decodeURIComponent(pathname), pathname.endsWith("/") ? "index.html" : "");
  if (!isWithin(folder, path)) throw new Error("outside");
  if ((await stat(path)).isDirectory()) return void response.writeHead(301, { location: `${pathname}/` }).end();
  const body = await readFile(path);
  response.writeHead(200, { "content-type": getMimeType(path) ?? "application/octet-stream" }).end(body);
}
