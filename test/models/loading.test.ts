import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";
import { ADAPTERS } from "./adapters.js";

const HOOKS = `
import { appendFileSync } from "node:fs";
export function load(url, context, next) {
  appendFileSync(new URL("loaded", import.meta.url), url + "\\n");
  return next(url, context);
}`;

const PROGRAM = `
import { createRequire, register } from "node:module";
register(process.env.HOOKS);
const { createRuntime, defineAgent, defineTool } = await import("tsmanus");
const models = await import("tsmanus/models");
const add = defineTool({ name: "add", description: "Adds.", input: { type: "object" }, effect: "read", execute: () => 2 });
const baseURL = process.env.BASE_URL;
process.chdir(process.env.SCRATCH);
const agent = defineAgent({ name: "a", model: MODEL, tools: [add] });
const runtime = createRuntime({ agents: [agent] });
const { text } = await runtime.run(agent, "Go.");
await runtime.close();
console.log(JSON.stringify({ text, required: Object.keys(createRequire(import.meta.url).cache) }));`;

/** The packages and the source files of ours that a real process has loaded by the end of a run with a call. */
async function loadedBy(adapter, model) {
  const { server } = await ADAPTERS[adapter](({ index }) => (index ? { text: "Two." } : { calls: [{ name: "add" }] }));
  const dir = scratchDir();
  writeFileSync(join(dir, "hooks.mjs"), HOOKS);
  const env = { HOOKS: pathToFileURL(join(dir, "hooks.mjs")).href, BASE_URL: server.baseURL, SCRATCH: dir };
  const args = ["--input-type=module", "--eval", PROGRAM.replace("MODEL", model)];
  const { text, required } = JSON.parse(
    (await promisify(execFile)(process.execPath, args, { cwd: projectRoot, env })).stdout,
  );
  expect(text).toBe("Two.");
  const paths = [...readFileSync(join(dir, "loaded"), "utf8").split("\n"), ...required];
  const packages = paths.flatMap((path) => /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []);
  const root = pathToFileURL(join(projectRoot, "dist/")).href;
  const chunks = paths.filter((path) => path.startsWith(root)).map((url) => readFileSync(new URL(url), "utf8"));
  const ours = chunks.flatMap((code) => code.match(/(?<=^\/\/ src\/).*/gm) ?? []);
  return {
    packages: [...new Set(packages)].filter((name) => ![...OF_SQLITE, ...OF_VALIDATOR].includes(name)).sort(),
    ours,
    chunks,
  };
}

/** Those that better-sqlite3, the default store, loads for itself differ between its versions. */
const OF_SQLITE = ["bindings", "file-uri-to-path"];
const OF_VALIDATOR = ["@sagold/json-pointer", "fast-copy", "fast-deep-equal", "uri-js", "valid-url"];
const PACKAGES = ["better-sqlite3", "croner", "eventsource-parser", "json-schema-library", "proxy-from-env", "undici"];
const OPTIONAL =
  /^(models\/(anthropic|ai-sdk|blocks|responses|ollama|embeddings|local\/(engine|llama))|toolkit|mcp|server|cli|manus|telemetry|testing|stores\/(postgres|mysql|redis)|context\/(compaction|summary))/;
/** They check the options and make the model. */
const FACTORIES = ["ai-sdk", "anthropic", "ollama", "responses"].map((name) => `models/${name}/model.ts`);

test("a run on the OpenAI-compatible adapter loads no other protocol, driver or toolkit", async () => {
  const { packages, ours, chunks } = await loadedBy(
    "openaiCompatible",
    'models.openaiCompatible({ baseURL, model: "a" })',
  );
  expect(packages).toEqual(PACKAGES);
  expect(ours.filter((path) => OPTIONAL.test(path)).sort()).toEqual(FACTORIES);
  expect(chunks.length).toBeLessThan(10);
});

test.each([
  ["anthropic", 'models.anthropic("a", { baseURL, apiKey: "k" })'],
  ["responses", 'models.openai("gpt-6.2-sol", { baseURL, apiKey: "k" })'],
  ["ollama", 'models.ollama("a", { baseURL })'],
])("a run on %s loads that protocol, and no SDK", async (adapter, model) => {
  const { packages, ours } = await loadedBy(adapter, model);
  expect(packages).toEqual(PACKAGES);
  expect(ours.filter((path) => path.endsWith("/generate.ts"))).toEqual([`models/${adapter}/generate.ts`]);
});
