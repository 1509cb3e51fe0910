import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { describe, expect, test } from "vitest";
import { projectRoot, scratchDir } from "./support/environment.js";
import { modelServer } from "./support/model-server.js";

const manifest = JSON.parse(readFileSync(join(projectRoot, "package.json"), "utf8"));
const ENTRIES = Object.keys(manifest.exports).flatMap((path) =>
  path.endsWith(".json") ? [] : `tsmanus${path.slice(1)}`,
);
const SERVICE = 'import { answer } from "./service.ts"; answer().then(console.log);';
const EVERY_ENTRY = `${ENTRIES.map((entry, index) => `export * as entry${index} from "${entry}";`).join("\n")}
import { mysqlStore } from "tsmanus/mysql";
import { postgresStore } from "tsmanus/postgres";
import { redisStore } from "tsmanus/redis";
import { openTelemetry } from "tsmanus/telemetry";
const { host } = new URL(process.env.LLM_API_URL);
for (const make of [
  () => postgresStore("postgres://" + host + "/none"),
  () => mysqlStore("mysql://" + host + "/none"),
  () => redisStore("redis://" + host),
  () => openTelemetry(),
]) {
  try {
    make();
    console.log("loaded");
  } catch (error) {
    console.log(/npm install [^"]+/.exec(error.message)?.[0] ?? error);
  }
}
${SERVICE}`;

const TOOLKIT = `import Database from "better-sqlite3";
import { createServer } from "node:http";
import { createRuntime, defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { sqlTool, webFetchTool } from "tsmanus/toolkit";
new Database("shop.db").close();
const site = createServer((_, response) => response.setHeader("content-type", "text/html").end("<p>Tea is sold.</p>"));
site.listen(0, "127.0.0.1", async () => {
  const url = "http://127.0.0.1:" + site.address().port;
  const calls = [{ name: "sql_query", input: { sql: "SELECT 6 * 7" } }, { name: "web_fetch", input: { url } }];
  const model = scriptedModel([{ calls }, "Done."]);
  const tools = [sqlTool({ database: "shop.db" }), webFetchTool({ allow: [new URL(url).host] })];
  await createRuntime({ agents: [defineAgent({ name: "a", model, tools })] }).run("a", url);
  for (const { content } of model.requests[1].messages.slice(-2)) console.log(JSON.stringify(content));
  process.exit();
});`;

function link(folder, names) {
  for (const name of names) {
    mkdirSync(dirname(join(folder, "node_modules", name)), { recursive: true });
    symlinkSync(join(projectRoot, "node_modules", name), join(folder, "node_modules", name));
  }
}

/** Bundles `contents` in a project that has installed the package, into a folder that has only the SQLite driver. */
async function bundle(contents, { peers = false, ...options }) {
  const [project, deployed] = [scratchDir(), scratchDir()];
  for (const path of ["dist", "package.json"])
    cpSync(join(projectRoot, path), join(project, "node_modules/tsmanus", path), { recursive: true });
  cpSync(join(projectRoot, "scripts/install-check/service.ts"), join(project, "service.ts"));
  link(project, Object.keys({ ...manifest.dependencies, ...(peers && manifest.peerDependencies) }));
  link(deployed, ["better-sqlite3"]);
  const outfile = join(deployed, options.format === "cjs" ? "service.cjs" : "service.mjs");
  const { metafile, warnings } = await build({
    stdin: { contents, resolveDir: project },
    bundle: true,
    platform: "node",
    external: ["better-sqlite3"],
    metafile: true,
    logLevel: "silent",
    outfile,
    ...options,
  });
  return { project, outfile, warnings, sources: Object.keys(Object.values(metafile.outputs)[0].inputs) };
}

async function run(file) {
  const server = await modelServer(({ index, body }) =>
    index === 0 ? { calls: [{ name: "add", arguments: { a: 2, b: 3 } }] } : `It is ${body.messages.at(-1).content}.`,
  );
  const options = { cwd: dirname(file), env: { LLM_API_URL: server.baseURL } };
  return (await promisify(execFile)(process.execPath, [file], options)).stdout.trim().split("\n");
}

describe.each(["cjs", "esm"])("an esbuild bundle in the format %s", (format) => {
  test("of the library calls a model, stores the run, and holds no web, MCP or server code", async () => {
    const { outfile, sources, warnings } = await bundle(SERVICE, { format, minify: true, peers: true });
    expect(await run(outfile)).toEqual(["completed: It is 5."]);
    expect(warnings).toEqual([]);
    const unwanted = /hono|modelcontextprotocol|defuddle|linkedom|domino|prom-client|pino|jiti|\/(pg|mysql2|ioredis)\//;
    expect(sources.filter((path) => unwanted.test(path))).toEqual([]);
    const ours = sources.filter((path) => path.includes("node_modules/tsmanus/"));
    const files = ours.flatMap((path) => readFileSync(path, "utf8").match(/(?<=^\/\/ src\/).*/gm) ?? []);
    expect(files).toContain("runtime/journal.ts");
    expect(files.filter((path) => /^(toolkit|server|cli|manus)\//.test(path))).toEqual([]);
  });

  test("of every entry holds the drivers that are installed", async () => {
    const { outfile } = await bundle(EVERY_ENTRY, { format, peers: true });
    expect(await run(outfile)).toEqual(["loaded", "loaded", "loaded", "loaded", "completed: It is 5."]);
  });

  test("of every entry names the drivers that are not", async () => {
    const { outfile } = await bundle(EVERY_ENTRY, { format });
    const advice = ["pg", "mysql2", "ioredis", "@opentelemetry/api"].map((name) => `npm install ${name}`);
    expect(await run(outfile)).toEqual([...advice, "completed: It is 5."]);
  });
});

test("a tool that loads a parser asks for the package beside the bundle, and then works", async () => {
  const { project, outfile } = await bundle(TOOLKIT, { format: "cjs", keepNames: true, minify: true });
  const sum = expect.stringContaining("[42]");
  expect(await run(outfile)).toEqual([sum, expect.stringContaining("npm install tsmanus")]);
  symlinkSync(join(project, "node_modules/tsmanus"), join(dirname(outfile), "node_modules/tsmanus"));
  expect(await run(outfile)).toEqual([sum, expect.stringContaining("Tea is sold.")]);
});

test("a bundle without the package beside it has the built-in skills", async () => {
  const source = `import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { scriptedModel } from "tsmanus/testing";
const model = scriptedModel([{ calls: [{ name: "load_skill", input: { name: "reports" } }] }, "Done."]);
await createRuntime({ agents: [generalAgent({ model })] }).run("manus", "Go.");
console.log(model.requests[1].messages.at(-1).content);`;
  expect(await run((await bundle(source, { format: "esm" })).outfile)).toContain("# Reports");
});

test("the published types compile without skipLibCheck", async () => {
  const entries = Object.values<any>(manifest.exports).flatMap(({ types }) => types ?? []);
  const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node", "--ignoreConfig"];
  const args = ["node_modules/typescript/bin/tsc", ...flags, ...entries];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: projectRoot }).catch((error) => error);
  expect(stdout).toBe("");
});
