import { describe, expect, it } from "vitest";
import { agentTool, createRuntime, defineAgent, defineTeam } from "../src/index.js";
import { generalAgent, generalTeam } from "../src/manus.js";
import { connectBrowser, connectMcp } from "../src/mcp.js";
import { arkEmbedder, localEmbedder, longTermMemory, openaiCompatibleEmbedder } from "../src/memory.js";
import { migrateStore } from "../src/migrate.js";
import { anthropic, fromAiSdk, localModel, openai, openaiCompatible } from "../src/models.js";
import { mysqlStore } from "../src/mysql.js";
import { postgresMemoryStorage, postgresStore } from "../src/postgres.js";
import { redisMemoryStorage, redisStore } from "../src/redis.js";
import { settingsOf } from "../src/server/options.js";
import { structuredLogs } from "../src/telemetry.js";
import { crashTest, memoryStorageContract, memoryStore, modelContract, replay, scriptedModel } from "../src/testing.js";
import { sqlTool, webFetchTool, webSearchTool } from "../src/toolkit.js";
import { bullQueue } from "../src/worker.js";

const model = scriptedModel([]);
const baseURL = "http://127.0.0.1:1";
const unused = (): any => expect.unreachable();
const sdkModel = { specificationVersion: "v3", provider: "p", modelId: "m", doStream: unused };

async function withRun(use) {
  const runtime = createRuntime({
    agents: [defineAgent({ name: "a", model: scriptedModel(["ok"]) })],
    store: memoryStore(),
  });
  try {
    await use(await runtime.start("a", "go"));
  } finally {
    await runtime.close();
  }
}

async function refusal(make, options): Promise<string> {
  const error = await (async () => make(options))().then(unused, (thrown) => thrown);
  expect(error.code).toBe("invalid_config");
  return error.message;
}

describe.each<[string, string, (options: any) => unknown]>([
  ["agentTool", "readOnly", (options) => agentTool(defineAgent({ name: "a", model }), options)],
  ["defineTeam", "concurrency", (options) => defineTeam({ name: "t", model, ...options })],
  ["generalAgent", "ownsWorkspace", (options) => generalAgent({ model, ...options })],
  ["generalTeam", "maxReplans", (options) => generalTeam({ model, ...options })],
  ["connectMcp", "trustAnnotations", (options) => connectMcp({ url: baseURL, ...options })],
  ["connectBrowser", "headless", connectBrowser],
  ["longTermMemory", "tenantWrites", longTermMemory],
  ["arkEmbedder", "multimodal", (options) => arkEmbedder("m", options)],
  ["localEmbedder", "threads", localEmbedder],
  [
    "openaiCompatibleEmbedder",
    "dimensions",
    (options) => openaiCompatibleEmbedder({ baseURL, model: "m", ...options }),
  ],
  ["migrateStore", "memories", (options) => migrateStore({ from: memoryStore(), to: memoryStore(), ...options })],
  ["openai", "stream", (options) => openai("m", options)],
  ["anthropic", "cache", (options) => anthropic("m", options)],
  ["openaiCompatible", "vision", (options) => openaiCompatible({ baseURL, model: "m", ...options })],
  ["fromAiSdk", "providerOptions", (options) => fromAiSdk(sdkModel, options)],
  ["localModel", "reasoning", localModel],
  ["postgresStore", "timeoutMs", (options) => postgresStore("postgres://127.0.0.1:1/db", options)],
  ["postgresMemoryStorage", "timeoutMs", (options) => postgresMemoryStorage("postgres://127.0.0.1:1/db", options)],
  ["mysqlStore", "timeoutMs", (options) => mysqlStore("mysql://127.0.0.1:1/db", options)],
  ["redisStore", "timeoutMs", (options) => redisStore("redis://127.0.0.1:1", options)],
  ["redisMemoryStorage", "timeoutMs", (options) => redisMemoryStorage("redis://127.0.0.1:1", options)],
  ["bullQueue", "onError", (options) => bullQueue("redis://127.0.0.1:1", options)],
  ["the server", "authenticate", settingsOf],
  ["structuredLogs", "content", structuredLogs],
  ["sqlTool", "allowPrivilegedRole", (options) => sqlTool({ database: "a.db", ...options })],
  ["webFetchTool", "maxBytes", webFetchTool],
  ["webSearchTool", "provider", (options) => webSearchTool({ provider: "searxng", url: baseURL, ...options })],
  ["scriptedModel", "vision", (options) => scriptedModel([], options)],
  ["crashTest", "depth", (options) => crashTest(unused, options)],
  ["replay", "middleware", (options) => replay("a.json", { agents: [] }, options)],
  ["modelContract", "faults", (options) => modelContract(unused, options)],
  ["memoryStorageContract", "vectors", (options) => memoryStorageContract(unused, options)],
  ["events", "signal", (options) => withRun((run) => run.events(options))],
  ["result", "signal", (options) => withRun((run) => run.result(options))],
])("%s", (_, name, make) => {
  it("suggests the name that was meant", async () => {
    expect(await refusal(make, { [`${name}x`]: true })).toContain(`Did you mean "${name}"?`);
  });

  it("names an option of the wrong type, and does not repeat what may be a key", async () => {
    const message = await refusal(make, { [name]: "sk-0123456789abcdef" });
    expect(message).toMatch(new RegExp(`^${name} of .* must be `));
    expect(message).not.toContain("0123");
  });
});

it.each([
  [(options) => openai("m", options), { apiKey: 4711 }],
  [(options) => openai("m", options), "4711"],
  [settingsOf, { token: "4711" }],
  [connectMcp, { command: "x", env: { PIN: 4711 } }],
  [webSearchTool, { provider: "tavily", apiKey: 4711 }],
])("a short or numeric key is not repeated: %#", async (make, options) => {
  expect(await refusal(make, options)).not.toContain("4711");
});

it("suggests no name where none is near", async () => {
  expect(await refusal(structuredLogs, { level: "info" })).not.toContain("Did you mean");
});

it("keeps a server's `authenticate` that is a method of a class", () => {
  class Options {
    authenticate() {}
  }
  expect(settingsOf(new Options()).authenticate).toBe(Options.prototype.authenticate);
});
