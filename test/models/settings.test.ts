import * as models from "tsmanus/models";
import { afterEach, describe, expect, test, vi } from "vitest";
import { PRESETS } from "../../src/models/presets.js";
import { resolveModel } from "../../src/models/resolve.js";
import { modelServer } from "../support/model-server.js";
import { request } from "./support.js";

const { ark, ollama, openaiCompatible } = models;
const refusal = (pattern) =>
  expect.objectContaining({ code: "invalid_config", message: expect.stringMatching(pattern) });

afterEach(() => void vi.unstubAllEnvs());

async function sentBy(create) {
  const server = await modelServer(() => "Hi");
  await create(server.baseURL).generate(request());
  return server.requests[0];
}

test.each([
  ["", "/v1/chat/completions"],
  ["//", "/v1/chat/completions"],
  ["/chat/completions/", "/v1/chat/completions"],
  ["/?api-version=1#top", "/v1/chat/completions?api-version=1"],
  ["/chat/completions?api-version=1", "/v1/chat/completions?api-version=1"],
])("a base URL ending in %j", async (ending, path) => {
  const { url, headers } = await sentBy((baseURL) => openaiCompatible({ baseURL: baseURL + ending, model: "a" }));
  expect([url, headers.authorization]).toEqual([path, undefined]);
});

test("an Azure deployment gets its key in api-key", async () => {
  const { headers } = await sentBy((base) =>
    openaiCompatible({ baseURL: base.replace("/v1", "/openai/deployments/a"), model: "a", apiKey: "k" }),
  );
  expect([headers["api-key"], headers.authorization]).toEqual(["k", undefined]);
});

test.each([
  [{ baseUrl: "x" }, /"baseUrl" is not a setting/],
  [{ baseURL: undefined }, /baseURL.*http:\/\//],
  [{ baseURL: "localhost:8080" }, /baseURL.*http:\/\//],
  [{ baseURL: "http://me:pw@127.0.0.1" }, /user or password/],
  [{ model: " " }, /name of a model/],
  [{ apiKey: "密钥" }, /not ASCII/],
  [{ temperature: "1" }, /temperature/],
  [{ contextWindow: Number.NaN }, /contextWindow/],
  [{ maxOutputTokens: 0 }, /maxOutputTokens/],
  [{ headers: { a: "b\r\nc: d" } }, /header "a"/],
  [{ headers: { a: undefined } }, /header "a"/],
  [{ headers: new Map() }, /plain object/],
  [{ headers: { "Content-Length": "1" } }, /Leave it out/],
  [{ extraBody: { messages: [] } }, /"messages"/],
  [{ extraBody: { seed: 1n } }, /JSON/],
  [{ prices: { input: 1 } }, /prices/],
])("%o is refused", (options, message) => {
  expect(() => openaiCompatible({ baseURL: "http://127.0.0.1", model: "a", ...options })).toThrow(refusal(message));
});

describe("presets", () => {
  test.each(PRESETS.filter(({ protocol }) => !protocol))(
    "$name sends its key and its cap",
    async ({ name, create, keyVariables: [variable], hosts, baseURL }) => {
      expect(models).toHaveProperty(name, create);
      expect(new URL(baseURL).host).toMatch(hosts);
      if (variable) {
        vi.stubEnv(variable, "");
        expect(() => create("a")).toThrow(refusal(variable));
        vi.stubEnv(variable, " from-env\n");
      }
      const { headers, body } = await sentBy((baseURL) => create("a", { baseURL, maxOutputTokens: 7 }));
      expect(headers.authorization).toBe(variable && "Bearer from-env");
      expect([body.max_tokens, body.max_completion_tokens]).toEqual(
        name === "openai" ? [undefined, 7] : [7, undefined],
      );
      expect((await sentBy((baseURL) => create("a", { baseURL, apiKey: "own" }))).headers.authorization).toBe(
        "Bearer own",
      );
    },
  );

  test.each([
    ["doubao-seed-2-1-pro-260628", {}, [16_384, undefined]],
    ["doubao-seed-2-1-pro-260628", { contextWindow: 8000 }, [2000, undefined]],
    ["doubao-seed-2-1-pro-260628", { extraBody: { max_completion_tokens: 9 } }, [undefined, 9]],
    ["ep-123", {}, [undefined, undefined]],
  ])("Ark's cap for %s with %j", async (model, options, caps) => {
    const { body } = await sentBy((baseURL) => ark(model, { baseURL, apiKey: "k", ...options }));
    expect([body.max_tokens, body.max_completion_tokens]).toEqual(caps);
  });

  test.each([
    ["deepseek", "deepseek-v4-pro", "deepseek-flash"],
    ["qwen", "qwen3-max", "qwen3.5-plus"],
    ["qwen", "qwen-plus", "qwen-vl-plus"],
    ["openai", "o3-mini", "gpt-4o"],
    ["ark", "doubao-1-5-pro-32k-250115", "doubao-1-5-vision-pro-32k-250115"],
    ["ollama", "qwen3:8b", "qwen3-vl:8b"],
  ])("%s knows that %s cannot see, and leaves %s open", (preset, blind, other) => {
    const { create } = PRESETS.find(({ name }) => name === preset);
    const visionOf = (model, vision = undefined) => create(model, { apiKey: "k", vision }).vision;
    expect([visionOf(blind), visionOf(blind, true), visionOf(other)]).toEqual([false, true, undefined]);
  });

  test("the model carries its settings", () => {
    const settings = { systemPrompt: "Be kind.", prices: { input: 1, output: 2 }, contextWindow: 9000 };
    expect(ollama("qwen3:8b", settings)).toMatchObject({ id: "ollama:qwen3:8b", ...settings });
  });
});

describe("resolveModel", () => {
  const LLM_API_URL = "http://127.0.0.1:1/v1";
  test.each([
    [undefined, {}, undefined],
    [undefined, { ARK_API_KEY: " ", LLM_MODEL: "" }, undefined],
    [undefined, { OPENAI_API_KEY: "k", ARK_API_KEY: "k" }, "ark:doubao-seed-2-1-pro-260628"],
    [undefined, { DEEPSEEK_API_KEY: "k" }, "deepseek:deepseek-flash"],
    [undefined, { ARK_API_KEY: "k", LLM_MODEL: "ep-1" }, "ark:ep-1"],
    [undefined, { LLM_API_KEY: "k", LLM_MODEL: "openai:a" }, "openai:a"],
    [undefined, { LLM_API_URL, LLM_MODEL: "qwen:7b", ARK_API_KEY: "k" }, "openai-compatible:qwen:7b"],
    [
      undefined,
      { LLM_API_URL: "https://ark.ap-southeast.bytepluses.com/api/v3", LLM_API_KEY: "k", LLM_MODEL: "a" },
      "ark:a",
    ],
    [undefined, { LLM_API_URL: "https://api.deepseek.com.example/v1", LLM_MODEL: "a" }, "openai-compatible:a"],
    ["Ollama:qwen3:8b", { ARK_API_KEY: "k", LLM_API_URL, LLM_MODEL: "a" }, "ollama:qwen3:8b"],
    ["qwen3:8b", { LLM_API_URL, LLM_MODEL: "a" }, "openai-compatible:qwen3:8b"],
    [undefined, { ANTHROPIC_API_KEY: "k" }, "anthropic:claude-sonnet-5-6"],
    [undefined, { LLM_API_URL: "https://api.anthropic.com/v1", LLM_API_KEY: "k", LLM_MODEL: "a" }, "anthropic:a"],
    ["gemini", { GEMINI_API_KEY: "k" }, "gemini:gemini-flash-latest"],
  ])("%s with %j is %s", (spec, env, id) => {
    expect(resolveModel(spec, env)?.id).toBe(id);
  });

  test.each([
    ["nope:a", { ARK_API_KEY: "k" }, /"nope:a" names no known provider.*ark, openai/],
    ["", {}, /empty/],
    ["ark:", { ARK_API_KEY: "k" }, /lacks the model's name/],
    ["ark:a", {}, /Set ARK_API_KEY/],
    ["ark:a", { LLM_API_URL, LLM_API_KEY: "meant for another host" }, /Set ARK_API_KEY\.$/],
    [undefined, { LLM_API_URL }, /LLM_MODEL is not/],
    [undefined, { LLM_API_KEY: "k", LLM_MODEL: "a" }, /LLM_API_URL is not/],
    [undefined, { LLM_MODEL: "a" }, /LLM_MODEL "a"/],
    [undefined, { LLM_API_URL: "sk-key", LLM_MODEL: "a" }, /^LLM_API_URL must be a URL[^k]*$/],
  ])("%j with %j is refused", (spec, env, message) => {
    vi.stubEnv("ARK_API_KEY", "not in the given environment");
    expect(() => resolveModel(spec, env)).toThrow(refusal(message));
  });

  test.each([
    [{ LLM_API_KEY: "k" }, "Bearer k"],
    [{ OPENAI_API_KEY: "k", ARK_API_KEY: "k" }, undefined],
  ])("a URL of one's own with %j is sent %s", async (keys, authorization) => {
    const { headers } = await sentBy((url) => resolveModel(undefined, { LLM_API_URL: url, LLM_MODEL: "a", ...keys }));
    expect(headers.authorization).toBe(authorization);
  });

  test("Ollama's window follows the server's own variable", () => {
    expect(resolveModel("ollama:a", {}).contextWindow).toBe(64_000);
    expect(resolveModel("ollama:a", { OLLAMA_CONTEXT_LENGTH: "9000" }).contextWindow).toBe(9000);
  });
});
