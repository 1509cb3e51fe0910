import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, it, onTestFinished } from "vitest";
import { clientOf } from "../server/support.js";
import { scratchDir } from "../support/environment.js";
import { never } from "../support/runtime.js";
import { until } from "../support/until.js";
import { BIN, call, inTurn, NO_MODEL, project, SHOP } from "./support.js";

const KEY = "a-key-of-enough-length";

/** Started as an assistant would: in another folder, with the settings in `.env`. */
async function connect(home, args: string[] = [], mode: any = "auto") {
  home.write(".env", `LLM_API_URL=${home.server.baseURL}\nLLM_MODEL=mock\nTSMANUS_PACKAGES=off\nACME_API_KEY=${KEY}`);
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, "mcp", "--cwd", home.dir, ...args],
    cwd: scratchDir(),
    env: { HOME: scratchDir() },
    stderr: "ignore",
  });
  const client = new Client({ name: "assistant", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  onTestFinished(() => client.close());
  async function use(name, args) {
    const { structuredContent, content }: any = await client.callTool({ name, arguments: args });
    return structuredContent ?? content[0].text;
  }
  return { client, transport, use };
}

describe("tsmanus mcp", () => {
  it("leaves an approval to a person at the command, and then has the answer", async () => {
    const home = await project(inTurn(call("refund", { order: "7" }), "Refunded."));
    home.write("tsmanus.config.mjs", SHOP);
    const { use } = await connect(home);
    const { runId, needsPerson } = await use("run_shop", { input: "Refund" });
    const { requestId } = needsPerson[0];
    expect(await use("answer_question", { runId, requestId, text: "Approved" })).toMatch(/^forbidden/);
    expect(home.has("ledger")).toBe(false);
    expect((await home.run(["approve", requestId])).code).toBe(0);
    expect([(await use("get_run", { runId })).answer, home.read("ledger")]).toEqual(["Refunded.", "default:7\n"]);
  });

  it.each(["a close", "kill -9"])("goes on with a run after %s, and its key finds it", async (ending) => {
    const home = await project(inTurn(never, "Later."));
    home.write("tsmanus.config.mjs", SHOP.replace("export default {", "export default { leaseMs: 1_000,"));
    const order = { input: "Go", idempotencyKey: "k" };
    const first = await connect(home, [], "legacy");
    const lost = first.use("run_poet", order).catch(() => "lost");
    await until(() => expect(home.server.requests).toHaveLength(1));
    if (ending === "kill -9") process.kill(first.transport.pid!, "SIGKILL");
    else await first.client.close();
    expect(await lost).toBe("lost");
    const { use } = await connect(home, [], "legacy");
    await until(() => expect(home.server.requests).toHaveLength(2));
    expect((await use("run_poet", order)).answer).toBe("Later.");
    expect((await use("list_runs", {})).runs).toHaveLength(1);
  });

  it("has the general agent work in --workspace, and ask without showing a key", async () => {
    const create = call("str_replace_editor", { command: "create", path: "note.md", file_text: "Tea" });
    const home = await project(inTurn(create, call("ask_human", { question: `Is ${KEY} yours?` })));
    const { client, use } = await connect(home, ["--workspace", "out"], "legacy");
    const names = (await client.listTools()).tools.map(({ name }) => name);
    const { questions } = await use(names[0], { input: "Take a note" });
    expect([questions[0].question, home.read("out/note.md")]).toEqual(["Is [ACME_API_KEY] yours?", "Tea"]);
    expect(names).not.toContain("read_file");
  });

  it("writes only messages to standard output, outlives a broken line, and exits 0 when its input ends", async () => {
    const home = await project();
    home.write("tsmanus.config.mjs", `console.log("loading"); process.stdout.write("loaded"); ${SHOP}`);
    const { child, seen, done } = home.start(["mcp"]);
    child.stdin.write('not JSON\n{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    await until(() => expect(seen.stdout).toContain("\n"));
    child.stdin.end();
    const { code, stdout, stderr } = await done;
    expect([code, JSON.parse(stdout)]).toEqual([0, { jsonrpc: "2.0", id: 1, result: {} }]);
    expect(stderr).toContain("loading\nloaded");
  });

  it("exits 2 with one line on a wrong setting", async () => {
    const home = await project();
    for (const [args, env, text] of [
      [["--cwd", "nowhere"], {}, "Cannot use --cwd nowhere"],
      [[], NO_MODEL, "No model is set"],
    ] as const) {
      const { code, stdout, stderr } = await home.run(["mcp", ...args], { env });
      expect([code, stdout, stderr.trim().split("\n")]).toEqual([2, "", [expect.stringContaining(text)]]);
    }
  });
});

it("tsmanus serve loads MCP's and AG-UI's code at their first request", async () => {
  const home = await project();
  const record = 'appendFileSync(new URL("loaded", import.meta.url), url + "\\n")';
  home.write(
    "hooks.mjs",
    `import { appendFileSync } from "node:fs"; export function load(url, context, next) { ${record}; return next(url, context); }`,
  );
  home.write("register.mjs", 'import { register } from "node:module"; register("./hooks.mjs", import.meta.url);');
  const env = { NODE_OPTIONS: `--import ${pathToFileURL(join(home.dir, "register.mjs"))}` };
  const { seen } = home.start(["serve", "--port", "0"], { env });
  await until(() => expect(seen.stderr).toMatch(/Listening on \S+\n/));
  const api = clientOf(/Listening on (\S+)/.exec(seen.stderr)![1]);
  function loaded() {
    const urls = home.read("loaded").split("\n");
    const ours = urls.filter((url) => url.startsWith(pathToFileURL(join(BIN, "..")).href));
    const hasAgUi = ours.some((url) => readFileSync(new URL(url), "utf8").includes("// src/server/ag-ui/answer.ts"));
    return { mcp: urls.some((url) => url.includes("@modelcontextprotocol")), agUi: hasAgUi };
  }
  await api.run();
  expect(loaded()).toEqual({ mcp: false, agUi: false });
  await api.send("POST", "/api/ag-ui", { threadId: "t", runId: "r", messages: [] });
  expect(loaded()).toEqual({ mcp: false, agUi: true });
  await api.send("POST", "/mcp", {});
  expect(loaded()).toEqual({ mcp: true, agUi: true });
});
