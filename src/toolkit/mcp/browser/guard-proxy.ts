import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect, isIP, type LookupFunction, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { hasCode, messageOf } from "../../../core/errors.js";
import { type Allows, hostOf, portOf } from "../../web/allow-list.js";
import { checkedAddresses } from "../../web/guard.js";

export interface GuardProxy {
  readonly url: string;
  /** Why the browser may not open this URL, if its address is the reason. */
  refusalOf(url: unknown): Promise<string | undefined>;
  close(): void;
}

/**
 * A proxy on a loopback port that holds the browser to the addresses which `web_fetch` may read. Every request of a
 * page passes through it, redirects and scripts too, and goes to the address that was checked.
 */
export async function startGuardProxy(allows: Allows): Promise<GuardProxy> {
  const check = (url: URL): Promise<readonly string[]> =>
    checkedAddresses(url, allows, async (host) => (await lookup(host, { all: true })).map(({ address }) => address));

  async function open(url: URL): Promise<Socket> {
    const found = (await check(url)).map((address) => ({ address, family: isIP(address) }));
    const answer: LookupFunction = (_host, _options, callback) => setImmediate(callback, null, found);
    const socket = connect({ host: hostOf(url), port: portOf(url), lookup: answer, autoSelectFamily: true });
    await once(socket.on("error", ignore), "connect");
    return socket;
  }

  async function forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url ?? "");
    const socket = await open(url);
    const { "proxy-connection": _own, ...headers } = incoming.headers;
    const path = url.pathname + url.search;
    const outgoing = request({ method: incoming.method, path, headers, createConnection: () => socket });
    if (response.destroyed) socket.destroy();
    response.once("close", () => socket.destroy());
    const [reply] = (await once(incoming.pipe(outgoing.on("error", ignore)), "response")) as [IncomingMessage];
    pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.rawHeaders), ignore);
  }

  async function tunnel({ url }: IncomingMessage, browser: Duplex, head: Buffer): Promise<void> {
    const socket = await open(new URL(`https://${url}`));
    browser.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.write(head);
    pipeline(browser, socket, ignore);
    pipeline(socket, browser, ignore);
  }

  const sockets = new Set<Socket>();
  const server = createServer((incoming, response) => {
    forward(incoming, response).catch((error: unknown) => {
      if (!hasCode(error, "invalid_input")) response.destroy();
      else response.writeHead(403, { "content-type": "text/plain; charset=utf-8" }).end(error.message);
    });
  });
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  server.on("connect", (incoming, browser, head) => {
    tunnel(incoming, browser.on("error", ignore), head).catch(() => browser.end("HTTP/1.1 502 Bad Gateway\r\n\r\n"));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async refusalOf(text: unknown): Promise<string | undefined> {
      const url = URL.parse(String(text));
      if (!url?.protocol.startsWith("http")) return undefined;
      return check(url).then(ignore, (error) => (hasCode(error, "invalid_input") ? messageOf(error) : undefined));
    },
    close(): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

function ignore(): undefined {
  return undefined;
}
