import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";

/** A TCP proxy on a loopback port, in front of the server at this URL. */
export async function faultyProxy(target: string) {
  const { hostname, port } = new URL(target);
  const sockets = new Set<Socket>();
  let delayMs = 0;
  function pass(from: Socket, to: Socket, delay: () => number) {
    let passed: Promise<unknown> = Promise.resolve();
    const later = (act) => {
      const due = delay() > 0 ? sleep(delay()) : undefined;
      passed = passed.then(() => due).then(act);
    };
    sockets.add(from.setNoDelay());
    from.on("data", (data) => later(() => to.write(data))).on("error", () => {});
    from.on("close", () => sockets.delete(from) && later(() => to.end()));
  }
  const server = createServer((client) => {
    const upstream = connect(Number(port), hostname);
    pass(client, upstream, () => 0);
    pass(upstream, client, () => delayMs);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => server.close() && cut());
  return {
    url: Object.assign(new URL(target), { host: `127.0.0.1:${(server.address() as AddressInfo).port}` }).href,
    /** Drops every open connection. New ones pass. */
    cut,
    /** Holds back each answer of the server this long. */
    delay(ms: number) {
      delayMs = ms;
    },
  };
}
