import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../support/environment.js";
import { call, inTurn, lastMessage, NO_MODEL, needsPython, project, SHOP } from "./support.js";

test("flags win over the environment, and that over a .env with a BOM and CRLF", async () => {
  const p = await project((request) => `${request.body.model} ${request.headers.authorization}`);
  const lines = [
    `\ufeffLLM_API_URL=${p.server.baseURL}`,
    "  # the key",
    "LLM_API_KEY='k1'",
    " ",
    "LLM_MODEL=file # mine",
  ];
  p.write(".env", lines.join("\r\n"));
  expect((await p.run(["run", "go"], { env: NO_MODEL })).stdout).toBe("file Bearer k1\n");
  expect((await p.run(["run", "go"])).stdout).toBe("mock Bearer k1\n");
  expect((await p.run(["run", "go", "--model", "flag"])).stdout).toBe("flag Bearer k1\n");
});

test("a config's agents keep their model unless another is named", async () => {
  const p = await project(({ body }) => `${body.model} ${body.temperature} ${body.messages[0].content}`);
  p.write("tsmanus.config.ts", `${SHOP}\nconst typed: number = 1;`);
  expect((await p.run(["run", "go"], { env: { LLM_MODEL: undefined } })).stdout).toBe("mock 0.25 go\n");
  expect((await p.run(["run", "go", "--agent", "poet"])).stdout).toBe("mock 0.25 Rhyme.\n");
  expect(await p.run(["run", "go"], { env: { LLM_MODEL: "other" } })).toMatchObject({
    stdout: "other undefined go\n",
    stderr: expect.stringContaining("takes the place of"),
  });
});

test("a TypeScript config may import the default of a CommonJS package that is already loaded", async () => {
  const p = await project(({ body }) => body.messages[0].content);
  symlinkSync(join(projectRoot, "node_modules"), join(p.dir, "node_modules"));
  p.write(
    "tsmanus.config.ts",
    `import "tsmanus/sqlite";
    import Sqlite from "better-sqlite3";
    import { openaiCompatible } from "tsmanus/models";
    const instructions: string = new Sqlite(":memory:").prepare("SELECT 'from SQLite'").pluck().get();
    const model = openaiCompatible({ baseURL: process.env.LLM_API_URL, model: "mock" });
    export default { agents: [{ name: "a", model, instructions }] };`,
  );
  expect(await p.run(["run", "go"])).toMatchObject({ code: 0, stdout: "from SQLite\n" });
});

test("a config without agents gets the general agent, under its policy and on its store", async () => {
  const p = await project(inTurn(call("python_execute", { code: "print(1)" }), lastMessage));
  p.write(
    "tsmanus.config.mjs",
    `import { sqliteStore } from "tsmanus/sqlite";
    setInterval(() => {}, 1000);
    export default { store: sqliteStore("own.db"), policy: { grantExec: false }, redact: ["secret"] };`,
  );
  const { runId, text } = await p.json(["run", "my secret"]);
  expect(text).toMatch(/denied/i);
  expect(p.has(".tsmanus/tsmanus.db")).toBe(false);
  expect((await p.run(["show", runId])).stdout).toContain("> my [redacted]");
  expect(await p.json(["runs", "--store", "other.db"])).toEqual([]);
});

test("commands that only read need no key, and create nothing", async () => {
  const p = await project();
  p.write(
    "tsmanus.config.mjs",
    'import { ark } from "tsmanus/models"; export default { agents: [{ name: "a", model: ark("m") }] };',
  );
  const codes = [];
  for (const args of [["runs"], ["requests"], ["show", "run_1"], ["cancel", "run_1"]]) {
    const { code, stderr } = await p.run(args, { env: NO_MODEL });
    expect(stderr).toContain("no store at");
    codes.push(code);
  }
  expect(codes).toEqual([0, 0, 2, 2]);
  expect(readdirSync(p.dir)).toEqual(["tsmanus.config.mjs"]);
});

test.each<[string, string[], object?, object?]>([
  ["Did you mean --model?", ["run", "go", "--modle", "x"]],
  ["whole number", ["run", "go", "--max-steps", "1.5"]],
  ["must not be empty", ["run", "go", "--workspace", ""]],
  ["goal is empty", ["run", " "]],
  ["Set ARK_API_KEY", ["run", "go", "--model", "ark:m"]],
  ["no known provider", ["run", "go", "--model", "nobody:m"], NO_MODEL],
  ["LLM_API_URL", ["run", "go"], { LLM_API_URL: "not a url" }],
  ["No model is set", ["resume", "run_1"], NO_MODEL],
  ["cannot use mongodb:// URLs", ["run", "go", "--store", "mongodb://user:hunter2@127.0.0.1/db"]],
  ["Cannot open the store", ["runs", "--store", "a.csv"], {}, { "a.csv": "a,b\n".repeat(99) }],
  ["no such file", ["run", "go", "--file", "missing.csv"]],
  ["one of: manus", ["run", "go", "--agent", "nobody"]],
  ["no such file", ["run", "go", "--config", "missing.ts"]],
  ["Cannot load", ["run", "go"], {}, { "tsmanus.config.ts": "export default {" }],
  ["must export", ["run", "go"], {}, { "tsmanus.config.mjs": "export const agents = []" }],
  ["must export", ["run", "go"], {}, { "tsmanus.config.ts": "export const policy = {}" }],
  ['"polcy" is not a setting', ["run", "go"], {}, { "tsmanus.config.mjs": "export default { polcy: {} }" }],
  ["Save it as UTF-8", ["runs"], {}, { ".env": Buffer.from("\ufeffA=1", "utf16le") }],
  ["is not UTF-8 text", ["runs"], {}, { ".env": Buffer.from("CITY=\xb1\xb1\xbe\xa9\r\n", "latin1") }],
])("exit 2 and one line that says %j", async (message, args, env = {}, files = {}) => {
  const p = await project();
  for (const [name, content] of Object.entries(files)) p.write(name, content);
  const { code, stdout, stderr } = await p.run(args, { env });
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("hunter2");
  expect(p.server.requests).toEqual([]);
});

test("a server that is not there fails the run, and is named once", async () => {
  const p = await project();
  await p.server.close();
  const { code, stderr } = await p.run(["run", "go"]);
  expect(code).toBe(1);
  expect(stderr.match(/.*Cannot reach.*/g)).toEqual([expect.stringMatching(/^error: .*connection was refused/)]);
});

test("doctor passes a working setup, and creates nothing", async (context) => {
  needsPython(context);
  const p = await project();
  const { code, stdout } = await p.run(["doctor"]);
  expect(stdout).toMatch(/^ok +settings .*\nok +model .*mock.*\nok +store .*\nok +python .*\n\w+ +sandbox/);
  expect(code).toBe(0);
  expect(p.server.requests).toHaveLength(1);
  expect(readdirSync(p.dir)).toEqual([]);
});

test("doctor reports every fault", async () => {
  const p = await project((_request, response) => response.writeHead(401).end('{"error":{"message":"bad key"}}'));
  p.write("a.csv", "a,b\n".repeat(99));
  const { code, stdout } = await p.run(["doctor", "--store", "a.csv"], { env: { PATH: p.dir, LLM_API_KEY: "k1" } });
  expect(code).toBe(1);
  expect(stdout).toMatch(/FAIL +model .*LLM_API_KEY.*FAIL +store .*FAIL +python .*Install Python.*warn +sandbox/s);
});

test("doctor says how to set a model, which .env.example as it stands does not", async () => {
  const p = await project();
  p.write(".env", readFileSync(join(projectRoot, ".env.example")));
  const { code, stdout, stderr } = await p.run(["doctor", "--json"], { env: NO_MODEL });
  expect({ code, stderr }).toEqual({ code: 2, stderr: "" });
  expect(JSON.parse(stdout)[1]).toMatchObject({ check: "model", remedy: expect.stringContaining("ARK_API_KEY") });
});
