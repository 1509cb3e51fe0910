import { createAnthropic } from "@ai-sdk/anthropic";
import { openaiCompatibleEmbedder } from "tsmanus/memory";
import * as models from "tsmanus/models";
import { afterEach, describe, expect, test, vi } from "vitest";
import { PRESETS } from "../../src/models/presets.js";
import { modelAttributes } from "../../src/telemetry/attributes.js";
import { project } from "../cli/support.js";
import { projectRoot } from "../support/environment.js";
import { chunk, DONE, modelServer } from "../support/model-server.js";
import { setUp } from "../support/runtime.js";
import { ADAPTERS } from "./adapters.js";
import { claudeServer, IMAGE, PIXEL, text } from "./claude-server.js";
import { failure, historyAfter, KEY, request, stream, user } from "./support.js";

afterEach(() => void vi.unstubAllEnvs());

const ON = { thinking: { type: "enabled" } };
const OFF = { thinking: { type: "disabled" } };
const adaptive = (effort) => ({ thinking: { type: "adaptive", display: "summarized" }, output_config: { effort } });
const REASONING_FIELD = /think|reasoning|output_config/;

describe("the effort", () => {
  test.each([
    ["ark", "doubao-seed-2-1-pro-260628", undefined, {}],
    ["ark", "doubao-seed-2-1-pro-260628", "none", OFF],
    ["ark", "doubao-seed-2-1-pro-260628", "minimal", { ...ON, reasoning_effort: "low" }],
    ["ark", "ep-1", "max", { ...ON, reasoning_effort: "high" }],
    ["ark", "doubao-pro-32k", "high", {}],
    ["deepseek", "deepseek-flash", "none", OFF],
    ["deepseek", "deepseek-flash", "max", { ...ON, reasoning_effort: "max" }],
    ["qwen", "qwen3.7-plus", "none", { enable_thinking: false }],
    ["qwen", "qwen3.7-plus", "medium", { enable_thinking: true, thinking_budget: 8192 }],
    ["gemini", "gemini-flash-latest", "none", { reasoning_effort: "low" }],
    ["gemini", "gemini-3.5-flash", "none", { reasoning_effort: "minimal" }],
    ["openai", "gpt-5.4", "none", { reasoning_effort: "none" }],
    ["openai", "a-gateway's-own", "xhigh", { reasoning_effort: "xhigh" }],
    ["openrouter", "openrouter/auto", "low", { reasoning: { effort: "low" } }],
    ["anthropic", "claude-sonnet-5-6", "xhigh", adaptive("xhigh")],
    ["anthropic", "claude-sonnet-5-6", "none", adaptive("low")],
    ["anthropic", "claude-sonnet-4-6", "xhigh", adaptive("max")],
    ["anthropic", "claude-sonnet-4-6", "none", OFF],
    ["anthropic", "claude-haiku-4-5", "low", { thinking: { type: "enabled", budget_tokens: 2048 } }],
  ])("on %s %s, %s is sent as %j", async (preset, name, reasoningEffort, fields) => {
    const server = await (preset === "anthropic" ? claudeServer(() => [text("Hi")]) : modelServer(() => "Hi"));
    await PRESETS.find((each) => each.name === preset)
      .create(name, { baseURL: server.baseURL, apiKey: KEY, reasoningEffort })
      .generate(request());
    const sent = Object.entries(server.requests[0].body).filter(([field]) => REASONING_FIELD.test(field));
    expect(Object.fromEntries(sent)).toEqual(fields);
  });

  test("is refused where its least budget would not fit the cap", () => {
    const options = { apiKey: KEY, reasoningEffort: "low", maxOutputTokens: 1000 } as const;
    expect(() => models.anthropic("claude-haiku-4-5", options)).toThrow(/Raise maxOutputTokens/);
  });

  test("as a flag never replaces a config file's model of the same name", async () => {
    const p = await project();
    p.write(
      "tsmanus.config.mjs",
      `import { openaiCompatible } from "${projectRoot}dist/models.js";
      export default { agents: [{ name: "a", model: openaiCompatible({ baseURL: "${p.server.baseURL}", model: "mock" }) }] };`,
    );
    const same = await p.run(["run", "Hi", "--reasoning-effort", "low"]);
    expect([same.code, same.stderr, p.server.requests]).toEqual([
      2,
      expect.stringContaining("Set reasoningEffort"),
      [],
    ]);
    await p.run(["run", "Hi", "--reasoning-effort", "low", "--model", "other"]);
    expect(p.server.requests[0].body).toMatchObject({ model: "other", reasoning_effort: "low" });
  });

  test("is passed to a model of AI SDK 7, and refused for an earlier one", async () => {
    const doStream = vi.fn().mockRejectedValue(new Error("Enough."));
    const model = (specificationVersion) => ({ specificationVersion, provider: "acme", modelId: "a", doStream });
    await failure(models.fromAiSdk(model("v4"), { reasoningEffort: "high" }).generate(request()));
    expect(doStream.mock.calls[0][0].reasoning).toBe("high");
    expect(() => models.fromAiSdk(model("v3"), { reasoningEffort: "high" })).toThrow(/providerOptions/);
  });

  test("and the cap come from the command's flags, else its environment, and go into the next command", async () => {
    const p = await project(() => ({ text: "Half", finish: "length" }));
    const env = { LLM_REASONING_EFFORT: " High", LLM_MAX_OUTPUT_TOKENS: "700" };
    const { stderr } = await p.run(["run", "Hi", "--reasoning-effort", "low"], { env });
    expect(p.server.requests[0].body).toMatchObject({ reasoning_effort: "low", max_tokens: 700 });
    expect(stderr).toMatch(/--max-output-tokens.*resume .*--reasoning-effort low/s);
    await p.run(["run", "Hi", "--max-output-tokens", "9"], { env });
    expect(p.server.requests.at(-1).body).toMatchObject({ reasoning_effort: "high", max_tokens: 9 });
    for (const name of Object.keys(env)) {
      expect(await p.run(["run", "Hi"], { env: { [name]: "8k" } })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(name),
      });
    }
  });
});

describe("cache marks", () => {
  test.each([
    ["anthropic/claude-sonnet-4.6", { type: "ephemeral" }],
    ["openai/gpt-5.4", undefined],
  ])("OpenRouter's %s gets %j", async (name, mark) => {
    const server = await modelServer(() => "Hi");
    await models.openrouter(name, { baseURL: server.baseURL, apiKey: KEY }).generate(request());
    expect(server.requests[0].body.cache_control).toEqual(mark);
  });

  test("the AI SDK's Claude gets them after the system prompt and the last two prompts", async () => {
    const server = await claudeServer(() => [{ type: "tool_use", name: "add", input: {} }]);
    const model = models.fromAiSdk(createAnthropic({ baseURL: server.baseURL, apiKey: KEY })("claude-sonnet-4-6"));
    await model.generate(request({ system: "A", messages: historyAfter((await model.generate(request())).message) }));
    const { system, messages } = server.requests[1].body;
    const marked = [system, ...messages.map(({ content }) => content)].map(
      (blocks) => "cache_control" in blocks.at(-1),
    );
    expect(marked).toEqual([true, true, false, true]);
  });
});

describe.each([
  ["openaiCompatible", ": keep-alive\n\n"],
  ["anthropic", 'event: ping\ndata: {"type":"ping"}\n\n'],
  ["responses", 'event: keepalive\ndata: {"type":"keepalive"}\n\n'],
  ["ollama", "\n"],
])("a keep-alive on %s", (adapter, beat) => {
  test("is reported, and is no delta", async () => {
    const { model } = await ADAPTERS[adapter]((_asked, response) => void response.write(beat));
    const controller = new AbortController();
    const onDelta = vi.fn();
    const reply = model.generate(
      request({ signal: controller.signal, onDelta, onKeepAlive: () => controller.abort("heard") }),
    );
    await expect(reply).rejects.toBe("heard");
    expect(onDelta).not.toHaveBeenCalled();
  });
});

test.each([
  [590, { status: "completed", text: "Hi" }],
  [610, { status: "failed", error: { message: expect.stringContaining("only keep-alives for 600 s") } }],
])("a reply that begins after %i s of keep-alives", async (seconds, outcome) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  try {
    const model = {
      id: "queued",
      async generate({ onKeepAlive }) {
        for (let passed = 0; passed < seconds; passed += 10) {
          await vi.advanceTimersByTimeAsync(10_000);
          onKeepAlive();
        }
        return { message: { role: "assistant", text: "Hi", calls: [] } };
      },
    };
    const { runtime } = setUp([], [], { agent: { model, limits: { modelRetries: 0 } } });
    expect(await runtime.run("a", "Hi")).toMatchObject(outcome);
  } finally {
    vi.useRealTimers();
  }
});

test("sealed reasoning that a chat server refuses is left out, at the cost of one request", async () => {
  const signed = { reasoning: "Hm.", reasoning_details: [{ type: "reasoning.encrypted", data: "SEAL" }] };
  const refusal = {
    error: { message: "Provider returned error", metadata: { raw: "Invalid `signature` in `thinking` block" } },
  };
  const server = await modelServer(({ body }, response) =>
    JSON.stringify(body).includes("SEAL")
      ? response.writeHead(400).end(JSON.stringify(refusal))
      : response.end(stream([signed, { content: "Hi" }])),
  );
  const model = models.openrouter("openrouter/auto", { baseURL: server.baseURL, apiKey: KEY });
  const messages = [...historyAfter((await model.generate(request())).message), user("More.")];
  for (const _ of [1, 2]) expect((await model.generate(request({ messages }))).message.text).toBe("Hi");
  expect(server.requests.map(({ body }) => JSON.stringify(body).includes("SEAL"))).toEqual([false, true, false, false]);
});

test.each([
  "<400> InternalError.Algo.InvalidParameter: The provided messages input is invalid. Unexpected item type in content.",
  "At most 1 image(s) may be provided in one prompt.",
  "Image dimensions are too small. Minimum allowed dimension: 14 pixels.",
])("a session goes on after the refusal %j", async (message) => {
  const { baseURL } = await modelServer(({ body }, response) =>
    JSON.stringify(body).includes(PIXEL)
      ? response.writeHead(400).end(JSON.stringify({ error: { message } }))
      : response.end(chunk({ content: "Hi" }, "stop") + DONE),
  );
  const { runtime } = setUp([], [], { agent: { model: models.openaiCompatible({ baseURL, model: "a" }) } });
  for (const input of [[IMAGE], "And now?"]) {
    expect(await runtime.run("a", input, { sessionId: "s" })).toMatchObject({ status: "completed" });
  }
});

test("ANTHROPIC_AUTH_TOKEN goes as a bearer token", async () => {
  const server = await modelServer(() => "Hi");
  vi.stubEnv("ANTHROPIC_API_KEY", "");
  vi.stubEnv("ANTHROPIC_AUTH_TOKEN", KEY);
  await failure(models.anthropic("a", { baseURL: server.baseURL }).generate(request()));
  const { authorization, "x-api-key": key } = server.requests[0].headers;
  expect([authorization, key]).toEqual([`Bearer ${KEY}`, undefined]);
});

test("an embedder on an Azure deployment gets its key in api-key", async () => {
  const server = await modelServer((_asked, response) => response.end('{"data":[{"index":0,"embedding":[1]}]}'));
  const baseURL = server.baseURL.replace("/v1", "/openai/deployments/a?api-version=1");
  await openaiCompatibleEmbedder({ baseURL, model: "a", apiKey: KEY }).embed(["a"], {
    purpose: "query",
    signal: request().signal,
  });
  expect(server.requests[0].headers["api-key"]).toBe(KEY);
});

test.each([
  [models.openaiCompatible({ baseURL: "https://a.openai.azure.com/openai/v1", model: "a" }).id, "azure.ai.openai"],
  ["anthropic.messages:a", "anthropic"],
  ["openai.responses:a", "openai"],
  ["google.generative-ai:a", "gcp.gemini"],
  ["google.vertex.chat:a", "gcp.vertex_ai"],
  ["amazon-bedrock:a", "aws.bedrock"],
  ["ark:a", "ark"],
])("telemetry names the provider of %s %s", (id, name) => {
  expect(modelAttributes({ id } as any)["gen_ai.provider.name"]).toBe(name);
});
