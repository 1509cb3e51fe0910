import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";

/** A web server on a loopback port, for one test. What `handle` returns is sent: a string as HTML, the rest as JSON. */
export async function site(handle, { address = "127.0.0.1", tls = undefined as any } = {}) {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  const requests: any[] = [];
  const sockets: any[] = [];
  const listener = async (incoming, response) => {
    const { method, headers } = incoming;
    const request = { method, headers, url: new URL(incoming.url, "http://site"), body: await text(incoming) };
    requests.push(request);
    const answer = await handle(request, response);
    if (answer === undefined || answer === response) return;
    const isHtml = typeof answer === "string";
    response.setHeader("content-type", isHtml ? "text/html" : "application/json");
    response.end(isHtml ? answer : JSON.stringify(answer));
  };
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, address), "listening");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const { port } = server.address() as any;
  return { server, port, host: `${address}:${port}`, url: `http://${address}:${port}`, requests, sockets };
}
