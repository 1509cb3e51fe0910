import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { connectMcp } from "tsmanus/mcp";
import { expect, it, onTestFinished } from "vitest";
import { call, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";
import { connect, httpServer, ledger, MODERN, use } from "./support.js";

const TOKEN = "tok-0123456789abcdef";

async function shop(env = {}) {
  const book = ledger();
  return { book, server: await httpServer([MODERN], { LEDGER: book.path, ...env }) };
}

it("sends the headers, and keeps a wrong key out of the error", async () => {
  const { server } = await shop({ TOKEN });
  const { tools } = await connect({ url: server.url, headers: { Authorization: `Bearer ${TOKEN}` } });
  expect((await use(tools, "refund", { order: "1" })).output).toBe("refunded 1");

  const wrong = {
    url: `${server.url}?key=query-0123456789`,
    headers: { Authorization: "Bearer bad-0123456789abcdef" },
  };
  const error = await connectMcp(wrong).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "mcp_error", message: expect.stringMatching(/HTTP 401. Check the key/) });
  expect(`${error.message} ${error.cause}`).not.toContain("0123456789");
});

it("cancels a call at the server", async () => {
  const { server, book } = await shop();
  const { tools } = await connect({ url: server.url });
  const run = await setUp([call("refund", { order: "slow" })], tools as any).runtime.start("a", "Go.");
  await until(() => expect(book.calls()).toHaveLength(1));
  await run.cancel();
  await until(() => expect(book.lines()).toContain("cancelled"));
});

it.each(["slow", "streamed"])("never sends a %s call again after the server died under it", async (order) => {
  const { server, book } = await shop();
  const { tools } = await connect({ url: server.url, defaults: { timeoutMs: 600_000 } });
  const interrupted = use(tools, "refund", { order });
  await until(() => expect(book.calls()).toHaveLength(1));
  // Time for the reply's stream to open. Where it has not, this is the other case again.
  await sleep(300);
  await server.kill();
  expect((await interrupted).result.requests).toMatchObject([{ kind: "outcome" }]);

  expect(await use(tools, "refund", { order: "2" })).toMatchObject({
    status: "refused",
    output: expect.stringMatching(/did not reach.*ECONNREFUSED/),
  });
  await expect(connectMcp({ url: server.url })).rejects.toThrow(/Cannot use the MCP server "http:.*ECONNREFUSED/);
  await server.start();
  expect((await use(tools, "refund", { order: "3" })).status).toBe("ok");
  expect(book.calls()).toEqual([`refund ${order}`, "refund 3"]);
});

it("over SSE sends the token, and gives up on a stream that names no endpoint or has an endless message", async () => {
  const server = createServer((request, response) => {
    if (request.method !== "GET") return void response.writeHead(405).end();
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return void response.writeHead(401).end();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(": hello\n\n");
    if (request.url === "/flood") response.write(`data: ${"x".repeat(1_000_000)}\n`.repeat(70));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const sse = { url, transport: "sse", token: () => TOKEN } as const;
  await expect(connectMcp({ url })).rejects.toThrow(/HTTP 401. Check the key/);
  await expect(connectMcp({ ...sse, connectTimeoutMs: 300 })).rejects.toThrow(/did not answer within 300 ms/);
  await expect(connectMcp({ ...sse, url: `${url}/flood` })).rejects.toThrow(/more than 67108864 bytes/);
  await expect(connectMcp({ ...sse, token: () => `${TOKEN}\n` })).rejects.toThrow(
    /no token for it: it must be one line/,
  );
});
