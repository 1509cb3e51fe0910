import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";

const USUAL_PORTS = { "postgres:": 5432, "mysql:": 3306, "redis:": 6379 };

/** A TCP proxy on a loopback port, in front of the server at this URL. */
export async function faultyProxy(target: string) {
  const { hostname, port, protocol } = new URL(target);
  const sockets = new Set<Socket>();
  const muted = new WeakSet<Socket>();
  const answers = new WeakSet<Socket>();
  let delayMs = 0;
  let roundTrips = 0;
  function pass(from: Socket, to: Socket, delay: () => number) {
    let passed: Promise<unknown> = Promise.resolve();
    const later = (act) => {
      const due = delay() > 0 ? sleep(delay()) : undefined;
      passed = passed.then(() => due).then(act);
    };
    sockets.add(from.setNoDelay());
    from.on("data", (data) => muted.has(from) || later(() => to.write(data))).on("error", () => {});
    from.on("close", () => sockets.delete(from) && later(() => to.end()));
  }
  const server = createServer((client) => {
    const upstream = connect(Number(port || USUAL_PORTS[protocol]), hostname);
    let isAnswered = true;
    answers.add(upstream.on("data", () => (isAnswered = true)));
    client.on("data", () => {
      roundTrips += Number(isAnswered);
      isAnswered = false;
    });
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
    /** The open connections still carry requests, but no answer comes back. New ones pass. */
    mute() {
      for (const socket of sockets) if (answers.has(socket)) muted.add(socket);
    },
    /** How often a client has spoken after the server had. */
    roundTrips: () => roundTrips,
    /** Holds back each answer of the server this long. */
    delay(ms: number) {
      delayMs = ms;
    },
  };
}
