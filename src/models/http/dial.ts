import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { unescape as decode } from "node:querystring";
import { urlToHttpOptions } from "node:url";

/** A proxy's answer, other than a tunnel. */
export class TunnelRefused extends Error {
  readonly status: number;

  constructor(status: number) {
    super(`the proxy answered with status ${status}`);
    this.status = status;
  }
}

/** The header that logs in to a proxy, if its URL names a user. */
export function proxyLogin({ username, password }: URL): Record<string, string> {
  if (!username) return {};
  const credentials = Buffer.from(`${decode(username)}:${decode(password)}`);
  return { "proxy-authorization": `Basic ${credentials.toString("base64")}` };
}

/** Connects to a server, directly or through a proxy's tunnel. The signal ends the socket, then or later. */
export async function dial(server: URL, proxy: URL | undefined, signal: AbortSignal): Promise<Socket> {
  const isSecure = server.protocol === "https:";
  const host = urlToHttpOptions(server).hostname as string;
  const port = Number(server.port || (isSecure ? 443 : 80));
  const socket = proxy
    ? await tunnel(proxy, `${server.hostname}:${port}`, signal)
    : await ready(connect({ host, port, signal, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 }));
  if (!isSecure) return socket;
  const tls = await import("node:tls");
  return ready(tls.connect({ socket, host, servername: isIP(host) ? "" : host }), "secureConnect");
}

async function tunnel(proxy: URL, path: string, signal: AbortSignal): Promise<Socket> {
  const { request } = await import("node:http");
  const socket = await dial(proxy, undefined, signal);
  const headers = { host: path, connection: "keep-alive", ...proxyLogin(proxy) };
  const asked = request({ method: "CONNECT", path, headers, createConnection: () => socket });
  const [{ statusCode }] = await once(asked.end(), "connect");
  if (statusCode >= 200 && statusCode < 300) return socket;
  socket.destroy();
  throw new TunnelRefused(statusCode);
}

async function ready(socket: Socket, event: string = "connect"): Promise<Socket> {
  // A socket is briefly without an owner between two steps, and an error with no listener ends the process.
  socket.on("error", () => {});
  await once(socket, event);
  return socket;
}
