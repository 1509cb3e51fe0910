import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { call, needsPython, project } from "../cli/support.js";
import { clientOf } from "../server/support.js";
import { ask, freshStoreUrl } from "../support/databases.js";
import { projectRoot } from "../support/environment.js";
import { ownServer } from "../support/own-server.js";
import { until } from "../support/until.js";
import { QUEUES } from "./support.js";

const SHOUT = "import os; open('out.txt', 'w').write(open('in.txt').read().upper()); print(dict(os.environ))";

function scripted({ body: { messages } }) {
  const results = messages.filter(({ role }) => role === "tool");
  if (results.length === 0) return call("ask_human", { question: "Which file?" });
  return results.length === 1 ? call("python_execute", { code: SHOUT }) : results[1].content;
}

it("the general agent works on an upload in a worker, also after an answer from the command line", async (context) => {
  needsPython(context);
  const url = freshStoreUrl(context, "redis");
  const home = await project(scripted);
  const env = { TSMANUS_STORE: url, TSMANUS_QUEUE: url };
  const [server, worker] = [home.start(["serve", "--port", "0"], { env }), home.start(["worker"], { env })];
  await until(() => expect(server.seen.stderr).toMatch(/Listening on \S+\n/));
  const api = clientOf(/Listening on (\S+)/.exec(server.seen.stderr)![1]);
  await api.put("/v1/sessions/s/files/in.txt", "hello 你好");
  const { runId } = await api.run("Shout", { sessionId: "s" });

  const { status, text } = await home.json(["answer", runId, "in.txt"], { env });
  expect([status, text]).toEqual(["completed", expect.stringContaining("'PATH'")]);
  expect(text).not.toContain("redis://");
  expect(await (await api.send("GET", "/v1/sessions/s/files/out.txt")).text()).toBe("HELLO 你好");
  for (const { child } of [server, worker]) child.kill("SIGTERM");
  expect(await worker.done).toMatchObject({ code: 0, stderr: expect.stringContaining('"tool":"python_execute"') });
  expect((await server.done).code).toBe(0);
});

const OUTAGE = `
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { bullQueue } from "tsmanus/worker";

const [url, how] = [new URL(process.argv[1]), process.argv[2]];
const [{ hostname, port }, sockets] = [url, []];
let isSilent = false;
const proxy = createServer({ allowHalfOpen: true }, (client) => {
  const upstream = connect(port, hostname);
  for (const [from, to] of [[client, upstream], [upstream, client]]) {
    sockets.push(from.unref().on("error", () => {}));
    from.on("data", (data) => isSilent || to.write(data)).on("end", () => isSilent || to.end());
  }
}).listen(0, "127.0.0.1").unref();
await once(proxy, "listening");
url.searchParams.set("timeoutMs", "2000");
url.host = "127.0.0.1:" + proxy.address().port;
const agents = [{ name: "a", model: scriptedModel(() => "Hi.") }];
const runtime = createRuntime({ agents, store: memoryStore(), queue: bullQueue(url.href) });
await runtime.work();
await runtime.run("a", "Go");
if (how === "silent") isSilent = true;
if (how === "gone") proxy.close() && sockets.forEach((socket) => socket.destroy());
await runtime.start("a", "Go");
await sleep(700);
await runtime.close();
console.log("closed");`;

it.for(QUEUES)("a program ends by itself after close, however its queue on %s is", async (kind, context) => {
  async function outputWhen(how) {
    const args = ["--input-type=module", "-e", OUTAGE, freshStoreUrl(context, kind), how];
    const ended = promisify(execFile)(process.execPath, args, { cwd: projectRoot, timeout: 50_000 });
    const { stdout, stderr, signal = "" } = await ended.catch((error) => error);
    return `${how} ${stdout.trim()}${stderr}${signal}`;
  }
  const outputs = await Promise.all(["well", "gone", "silent"].map(outputWhen));
  expect(outputs).toEqual(["well closed", "gone closed", "silent closed"]);
});

it("doctor checks the queue, and a worker warns of a store that can lose writes", async (context) => {
  const { url, crash } = await ownServer(context, "redis");
  await ask(url, ["CONFIG", "SET", "appendfsync", "no"]);
  const [home, env] = [await project(), { TSMANUS_STORE: url, TSMANUS_QUEUE: url }];
  const worker = home.start(["worker"], { env });
  await until(() => expect(worker.seen.stderr).toMatch(/"risk":".*appendfsync/));
  const queueCheck = async () =>
    (await home.json(["doctor"], { env: { TSMANUS_QUEUE: url } })).find(({ check }) => check === "queue");
  expect(await queueCheck()).toMatchObject({ ok: true });
  await crash();
  expect(await queueCheck()).toMatchObject({ ok: false, detail: expect.stringContaining("is failing") });
});
