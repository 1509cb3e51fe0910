import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { sqliteStore } from "tsmanus/sqlite";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectToSandbox } from "../../src/toolkit/process/servers.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { deferred } from "../support/runtime.js";
import { executable, untilHeld, untilHolderIsDead } from "./python-support.js";
import { background, bash, ON_HOST, python, sandboxOf, session } from "./run-support.js";
import { put } from "./support.js";

const SERVE = "python3 -m http.server 8123 --bind 127.0.0.1";
const GET = "curl -sS localhost:8123/page.txt";
/** Holds a lock on the file `a` for as long as it lives. */
const HOLD = `python3 -c "import fcntl, time; f = open('a', 'w'); fcntl.flock(f, fcntl.LOCK_EX); open('a.held', 'w'); time.sleep(100)"`;
const hold = () => background(HOLD, { timeout: 0.1 });
const output = (number, rest = {}) => bash(undefined, { output: number, ...rest });
const stop = (number) => bash(undefined, { stop: number });

describe.each(["bubblewrap", "container"])("in %s", (kind) => {
  test("bash, Python and the host reach a server, read its output and stop it", async (context) => {
    async function onHost({ scope }) {
      const others = await Promise.all([8124, 61080, 0, 1.5, 70000].map((port) => connectToSandbox(scope, port)));
      const socket = await connectToSandbox(scope, 8123);
      socket?.write("GET /page.txt HTTP/1.0\r\n\r\n");
      return `${others.filter(Boolean).length} others, ${socket ? (await text(socket)).split("\r\n").at(-1) : "none"}`;
    }
    const { run, root, asked } = session({ sandbox: sandboxOf(context, kind), onHost });
    put(join(root, "page.txt"), "你好");
    const results = await run([
      python("from urllib.request import urlopen"),
      background(`${SERVE} &`),
      bash(GET),
      python("print(urlopen('http://127.0.0.1:8123/page.txt').read().decode())"),
      ON_HOST,
      output(1),
      output(1),
      bash("pkill -f http.serve[r]; true"),
      stop(1),
      bash(GET),
      ON_HOST,
    ]);
    expect(results[1]).toContain("[Process 1 is running, and listens on port 8123.");
    expect(results.slice(2, 5)).toEqual(["你好", "你好\n", "0 others, 你好"]);
    expect(results[5].match(/"GET \/page.txt HTTP\/1.\d" 200/g)).toHaveLength(3);
    expect(results[6]).toBe("[Process 1 is running.]");
    expect(results[7]).toContain('Call bash with "stop": 1.');
    expect(results[8]).toBe("[Process 1 was stopped.]");
    expect(results[9]).toContain("on localhost only the servers that this run has running");
    expect([results[10], asked]).toEqual(["0 others, none", []]);
  });

  test("another run in the same workspace neither reaches the server nor misses its port", async (context) => {
    const sandbox = sandboxOf(context, kind);
    const [isUp, isDone] = [deferred(), deferred<string>()];
    const first = session({ sandbox, onHost: () => [isUp.resolve(), isDone.promise][1] });
    const running = first.run([background(SERVE), ON_HOST]);
    await isUp.promise;
    const [reached, started] = await session({ sandbox, workspace: first.root }).run([bash(GET), background(SERVE)]);
    isDone.resolve("");
    await running;
    expect(reached).toContain("Failed to connect");
    expect(started).toContain("listens on port 8123");
  });

  test("a process that could read a new .env is stopped, and later calls cannot read it", async (context) => {
    const { run, root } = session({
      sandbox: sandboxOf(context, kind),
      onHost: () => untilHeld(root, "a").then(() => put(join(root, "api/.env"), "KEY=secret")),
    });
    const [, , result] = await run([hold(), ON_HOST, bash("cat api/.env")]);
    expect(result).not.toContain("secret");
    expect(result).toContain("[Process 1 has ended. Stopped, because a protected file was replaced or added");
  });
});

describe.each(["bubblewrap", "container", "no sandbox"])("in %s", (kind) => {
  test("it ends with the run, and the session's next run is told so once", async (context) => {
    const { run, root } = session({ sandbox: sandboxOf(context, kind), onHost: () => untilHeld(root, "a") });
    await run([hold(), ON_HOST]);
    untilHolderIsDead(root, "a");
    const [first, second] = await run([python("print(1)"), output(1)]);
    expect(first).toMatch(/^1\n\[Process 1 is gone \(python3 -c .*Start it again/);
    expect(second).toBe("[Process 1 is gone: it ended earlier.]");
    expect(await run([background("echo bye")])).toEqual(["bye\n[Process 2 has ended.]"]);
  });

  test("it ends on a kill -9 of the host, and the resumed run is told so", async (context) => {
    const sandbox = sandboxOf(context, kind);
    const [root, db] = [scratchDir(), join(scratchDir(), "runs.db")];
    const script = `import { createRuntime } from "tsmanus";
      import { generalAgent } from "tsmanus/manus";
      import { sqliteStore } from "tsmanus/sqlite";
      import { scriptedModel } from "tsmanus/testing";
      const model = scriptedModel([${JSON.stringify(hold())}, () => new Promise(() => console.log("thinking"))]);
      const agent = generalAgent({ model, ...${JSON.stringify({ workspace: root, python: executable, sandbox })} });
      const runtime = createRuntime({ agents: [agent], store: sqliteStore("${db}"), policy: { grantExec: true }, leaseMs: 3000 });
      const { runId, requests } = await runtime.run("manus", "Go.");
      await (await runtime.respond(runId, requests[0].id, { approve: true })).result();`;
    const host = spawn(process.execPath, ["--input-type=module", "-e", script], { cwd: projectRoot });
    onTestFinished(() => void host.kill("SIGKILL"));
    await Promise.all([untilHeld(root, "a"), new Promise((resolve) => host.stdout.once("data", resolve))]);
    host.kill("SIGKILL");
    untilHolderIsDead(root, "a");
    const { recover } = session({ sandbox, workspace: root, store: sqliteStore(db) });
    expect((await recover([output(1)]))[1]).toMatch(/^\[Process 1 is gone \(python3/);
  });
});

test("a failure, at once or later, is reported with its output", async (context) => {
  const { run } = session({ sandbox: sandboxOf(context, "bubblewrap") });
  const results = await run([
    background("echo no such port; exit 3"),
    background("until [ -e go ]; do sleep 0.05; done; echo late; exit 4", { timeout: 0.1 }),
    bash("touch go"),
    output(2, { timeout: 40 }),
    output(3),
    bash("true", { stop: 2 }),
    bash("sleep 100 &", { stop: 0, background: false }),
  ]);
  expect(results[0]).toContain("no such port\n[Process 1 has ended.]\n[Failed with exit code 3.]");
  expect(results[3]).toContain("late\n[Process 2 has ended.]\n[Failed with exit code 4.]");
  expect(results[4]).toContain("There is no process 3.");
  expect(results[5]).toContain("exactly one of");
  expect(results[6]).toContain('To keep it, use "background": true.');
});

test("it is held to the limits and the protected names, and a run may have eight", async (context) => {
  const { run, root } = session({ sandbox: sandboxOf(context, "bubblewrap"), sandboxLimits: { processes: 20 } });
  const results = await run([
    background("echo 1 > tsmanus.config.mjs; for i in {1..22}; do sleep 100 & done"),
    ...Array.from({ length: 9 }, (_, index) => background(`sleep 10${index}`, { timeout: 0.01 })),
  ]);
  expect(results[0]).toContain("[Sandbox limit: 20 processes");
  expect(readdirSync(root)).toEqual(["blocked-1-tsmanus.config.mjs"]);
  expect(results[8]).toContain("Process 9 is running");
  expect(results[9]).toContain("A run may have 8 background processes");
});
