import { AsyncLocalStorage } from "node:async_hooks";
import { execFile } from "node:child_process";
import { getEventListeners } from "node:events";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { projectRoot } from "../support/environment.js";
import { chunk, DONE } from "../support/model-server.js";
import { event, failure, served, stream } from "./support.js";

const PATIENTLY = { timeout: 20_000 };
const hi = chunk({ content: "Hi" });
const openSockets = () => process.getActiveResourcesInfo().filter((kind) => kind === "TCPSocketWrap").length;

test("one connection serves replies and errors in turn, and close() ends it", async () => {
  const { server, model, ask } = await served(({ index }, response) =>
    index % 2 ? response.writeHead(500).end("No") : "Hi",
  );
  const { signal } = new AbortController();
  for (let i = 0; i < 10; i++) await (i % 2 ? failure(ask({ signal })) : ask({ signal }));
  expect(server.connections()).toBe(1);
  expect(getEventListeners(signal, "abort")).toEqual([]);

  model.close();
  await expect.poll(() => server.sockets.size, PATIENTLY).toBe(0);
  expect((await ask()).message.text).toBe("Hi");
});

test("a pooled connection that the server has dropped is replaced without a failure", async () => {
  const { server, ask } = await served(() => "Hi");
  await Promise.all([ask(), ask(), ask()]);
  for (const socket of server.sockets) socket.resetAndDestroy();
  expect((await ask()).message.text).toBe("Hi");
  expect(server.requests).toHaveLength(4);
});

test("a pooled connection calls each request back in its own async context", async () => {
  const { server, ask } = await served(() => "Hi");
  const storage = new AsyncLocalStorage();
  const seen = [];
  for (const tenant of ["a", "b"]) await storage.run(tenant, ask, { onDelta: () => seen.push(storage.getStore()) });
  expect([seen, server.connections()]).toEqual([["a", "b"], 1]);
});

test("a long request arrives whole, and keeps its connection", async () => {
  const { server, ask } = await served(() => "Hi");
  const content = "长".repeat(500_000);
  for (let i = 0; i < 2; i++) await ask({ messages: [{ role: "user", content }] });
  expect(server.requests.map(({ body }) => body.messages[0].content === content)).toEqual([true, true]);
  expect(server.connections()).toBe(1);
});

test("a reset on a new connection is a failure, and is not sent again", async () => {
  const { server, ask } = await served((_request, response) => response.destroy());
  expect((await failure(ask())).retryable).toBe(true);
  expect(server.requests).toHaveLength(1);
});

test("a reset after the finish reason loses nothing", async () => {
  const { ask } = await served(
    (_request, response) => void response.write(hi + chunk({}, "stop"), () => response.destroy()),
  );
  expect((await ask()).message.text).toBe("Hi");
});

test("no delta follows an abort, even from the same network read", async () => {
  const { ask } = await served(() => ({ text: ["a", "b", "c"] }));
  const controller = new AbortController();
  const deltas = [];
  const onDelta = (_kind, text) => deltas.push(text) && controller.abort("enough");
  await expect(ask({ signal: controller.signal, onDelta })).rejects.toBe("enough");
  expect(deltas).toEqual(["a"]);
});

test("a signal that is already aborted sends nothing", async () => {
  const { server, ask } = await served(() => "Hi");
  await expect(ask({ signal: AbortSignal.abort("early") })).rejects.toBe("early");
  await ask();
  expect(server.requests).toHaveLength(1);
});

test("arguments and sealed fields are deltas, and comments are not", async () => {
  const deltas = [
    { role: "assistant" },
    { encrypted_content: "E" },
    { tool_calls: [{ function: { arguments: "{}" } }] },
  ];
  const { ask } = await served((_request, response) => response.end(`: ping\n\n${stream(deltas)}`));
  const seen = [];
  await ask({ onDelta: (...delta) => seen.push(delta.join()) });
  expect(seen).toEqual(["other,E", "other,{}"]);
});

test("a finished reply or an error is not held up by a body that never ends", async () => {
  const { server, ask } = await served(({ body }, response) => {
    response.writeHead(Number(body.messages[0].content)).write(hi + chunk({}, "stop"));
    const heartbeat = setInterval(() => response.write(": ping\n\n"), 50);
    response.on("close", () => clearInterval(heartbeat));
  });
  const [reply, error] = await Promise.all([ask({ system: "200" }), failure(ask({ system: "503" }))]);
  expect([reply.message.text, error.status]).toEqual(["Hi", 503]);
  await expect.poll(() => server.sockets.size, PATIENTLY).toBe(0);
});

test("no socket is left after 1,000 aborted or broken streams", async () => {
  const controllers = [];
  const endings = {
    abortedWaiting: (_response, controller) => controller.abort(),
    abortedStreaming: (response) => response.write(hi),
    listenerThrows: (response) => response.write(hi),
    destroyed: (response) => response.write(hi, () => response.destroy()),
    errorChunk: (response) => response.write(event({ error: { code: 500 } })),
    brokenEvent: (response) => response.write("data: {\n\n"),
    filtered: (response) => response.write(chunk({}, "content_filter")),
    endlessError: (response) => response.writeHead(500).write("x".repeat(70_000)),
    abortedDialling: () => {},
    openAfterDone: (response) => response.write(hi + chunk({}, "stop") + DONE),
  };
  const kinds = Object.keys(endings);
  const { server, ask } = await served(({ body }, response) => {
    const n = Number(body.messages[0].content);
    endings[kinds[n % kinds.length]](response, controllers[n]);
  });

  async function attempt(n) {
    const kind = kinds[n % kinds.length];
    const controller = new AbortController();
    controllers[n] = controller;
    function onDelta() {
      if (kind === "abortedStreaming") controller.abort();
      if (kind === "listenerThrows") throw new Error("listener");
    }
    if (kind === "abortedDialling") setImmediate(() => controller.abort());
    const [outcome] = await Promise.allSettled([ask({ system: String(n), signal: controller.signal, onDelta })]);
    expect([kind, outcome.status]).toEqual([kind, kind === "openAfterDone" ? "fulfilled" : "rejected"]);
  }
  for (let batch = 0; batch < 1000; batch += 200)
    await Promise.all(Array.from({ length: 200 }, (_item, i) => attempt(batch + i)));

  expect(server.requests.length).toBeGreaterThanOrEqual(900);
  await expect.poll(() => [server.sockets.size, openSockets()], PATIENTLY).toEqual([0, 0]);
});

test("an idle connection does not keep the process alive, plain HTTP loads no TLS, and fetch keeps its dispatcher", async () => {
  const { server } = await served(() => "Hi");
  const program = `
    import { openaiCompatible } from "./dist/models.js";
    const model = openaiCompatible({ baseURL: process.argv[1], model: "sample" });
    const { signal } = new AbortController();
    const reply = await model.generate({ system: "", messages: [], tools: [], signal, onDelta() {} });
    console.log(reply.message.text, process.moduleLoadList.filter((name) => /undici|Module https/.test(name)).length);
    console.log(Object.getOwnPropertySymbols(globalThis).filter((key) => /undici/.test(key.description)));`;
  const command = ["--input-type=module", "-e", program, server.baseURL];
  const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: projectRoot, timeout: 30_000 });
  expect(stdout).toBe("Hi 0\n[]\n");
});
