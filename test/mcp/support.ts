import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { connectMcp } from "tsmanus/mcp";
import { expect, onTestFinished } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";
import { call, collect, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";

export const RAW = join(projectRoot, "test/mcp/servers/raw.mjs");
export const MODERN = join(projectRoot, "test/mcp/servers/modern.mjs");
export const ASKING = join(projectRoot, "test/mcp/servers/asking.mjs");
export const ASKING_2025 = join(projectRoot, "test/mcp/servers/asking-2025.mjs");
export const reference = (name) => join(projectRoot, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

/** The file in which our own servers note what reaches them. */
export function ledger() {
  const path = join(scratchDir(), "ledger");
  const lines = () => (existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : []);
  const after = (word) => lines().flatMap((line) => (line.startsWith(`${word} `) ? line.slice(word.length + 1) : []));
  return { path, lines, calls: () => after("call"), pids: () => after("pid").map(Number) };
}

export async function connect(options) {
  const connected = await connectMcp(options);
  onTestFinished(() => connected.close());
  return connected;
}

export function rawOptions({ env = {}, ...rest }: any = {}) {
  const book = ledger();
  return {
    book,
    options: { name: "raw", command: process.execPath, args: [RAW], env: { LEDGER: book.path, ...env }, ...rest },
  };
}

export async function raw(settings = {}) {
  const { book, options } = rawOptions(settings);
  return { book, ...(await connect(options)) };
}

/** Makes one call in a run of its own. Gives its `tool.finished` event, if there is one, and the run's result. */
export async function use(tools, name, input = {}, options = {}) {
  const { runtime } = setUp([call(name, input), "Done."], tools, { agent: { toolSearch: false } });
  const run = await runtime.start("a", "Go.", options);
  const finished = (await collect(run.events())).find(({ type }) => type === "tool.finished");
  return { ...finished, result: await run.result() };
}

/** A process that nobody has reaped yet counts as ended. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** An HTTP server in a process of its own, which can be killed and started again on its port. */
export async function httpServer(args, env = {}) {
  const port = await freePort();
  let child;
  async function start() {
    child = spawn(process.execPath, args, { env: { PORT: `${port}`, ...env }, stdio: ["ignore", "ignore", "pipe"] });
    let said = "";
    child.stderr.on("data", (text) => (said += text));
    await until(() => expect(said).toMatch(/listening|running on port/));
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  await start();
  return { url: `http://127.0.0.1:${port}/mcp`, start, kill: () => child.kill("SIGKILL") && once(child, "exit") };
}
