import { spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { projectRoot, requires, scratchDir } from "../support/environment.js";
import { type Handler, modelServer } from "../support/model-server.js";
import { until } from "../support/until.js";

export const BIN = join(projectRoot, "dist/bin.js");

const python = spawnSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).stdout?.trim();
const ON_A_PTY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

export function needsPython(context) {
  requires(context, python, "python3");
}

export const call = (name, args) => ({ calls: [{ name, arguments: args }] });

/** The model gives these replies in turn. */
export const inTurn =
  (...replies) =>
  (request, response) => {
    const reply = replies[request.index];
    if (reply === undefined) throw new Error("one request too many");
    return typeof reply === "function" ? reply(request, response) : reply;
  };

/** Without the briefing that the general agent adds to a goal. */
export const lastMessage = (request) => request.body.messages.at(-1).content.split("\n\n[runtime] Today is")[0];

/** An empty folder, a model on a loopback port, and the built command, in an environment that has no real key. */
export async function project(handler: Handler = () => "Hello.") {
  const dir = scratchDir();
  const server = await modelServer(handler);
  const environment = {
    PATH: python ? `${dirname(python)}:${process.env.PATH}` : process.env.PATH,
    HOME: scratchDir(),
    TERM: "xterm",
    HF_ENDPOINT: server.baseURL,
    LLM_API_URL: server.baseURL,
    LLM_MODEL: "mock",
    TSMANUS_PACKAGES: "off",
  };

  function launch(program, args, { env = {}, cwd = dir, input = undefined as string | undefined } = {}) {
    const child = spawn(program, args, { cwd, env: { ...environment, ...env } });
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
    child.stdin.on("error", () => {});
    if (input !== undefined) child.stdin.end(input);
    onTestFinished(() => void child.kill("SIGKILL"));
    const done = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) =>
      child.on("close", (code) => resolve({ code, ...seen })),
    );
    return { child, seen, done };
  }

  const start = (args, options = {}) => launch(process.execPath, [BIN, ...args], options);
  const run = (args, options = {}) => start(args, { input: "", ...options }).done;
  return {
    dir,
    server,
    start,
    run,
    json: async (args, options = {}) => JSON.parse((await run([...args, "--json"], options)).stdout),
    shell: (line, options = {}) => launch("/bin/sh", ["-c", line], { input: "", ...options }).done,
    terminal(args, options = {}) {
      const { child, seen, done } = launch(python, ["-c", ON_A_PTY, process.execPath, BIN, ...args], options);
      let read = 0;
      return {
        done,
        type: (keys) => child.stdin.write(keys),
        /** Waits for text that comes after what was last waited for. */
        async sees(text) {
          await until(() => expect(seen.stdout.slice(read)).toContain(text));
          read = seen.stdout.indexOf(text, read) + text.length;
        },
      };
    },
    write(name, content) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content);
    },
    read: (name) => readFileSync(join(dir, name), "utf8"),
    has: (name) => existsSync(join(dir, name)),
  };
}

export const NO_MODEL = { LLM_API_URL: undefined, LLM_MODEL: undefined };

/** The printed command lines that hold this word. */
export function printedCommands(output, word) {
  return output.split(/\r?\n/).filter((line) => line.startsWith("  node ") && line.includes(` ${word}`));
}

/** An agent whose refund needs approval and is counted in a file. An order named "flaky" goes through, then throws. */
export const SHOP = `
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { defineAgent, defineTool } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";

const refund = defineTool({
  name: "refund",
  description: "Refund an order.",
  input: { type: "object" },
  effect: "external",
  approval: true,
  timeoutMs: ({ order }) => (order === "slow" ? 50 : 30_000),
  async execute({ order }, { tenant }) {
    appendFileSync(new URL("ledger", import.meta.url), tenant + ":" + order + "\\n");
    if (order === "flaky") throw new Error("connection reset");
    if (order === "slow") await setTimeout(200);
    return "receipt-" + order;
  },
});
const model = openaiCompatible({ baseURL: process.env.LLM_API_URL, model: "mock", temperature: 0.25 });
export default {
  agents: [defineAgent({ name: "shop", model, tools: [refund] }), defineAgent({ name: "poet", model, instructions: "Rhyme." })],
};
`;

/** Python that holds a lock for as long as it lives, which can be seen from outside a sandbox. */
export const LINGER = `
import fcntl, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
open("started", "a").write("x")
time.sleep(300)`;

export function isLocked(path) {
  const probe = "import fcntl, sys; fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)";
  return spawnSync(python, ["-c", probe, path]).status !== 0;
}
