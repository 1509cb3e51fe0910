import { createAnthropic } from "@ai-sdk/anthropic";
import { anthropic, ark, fromAiSdk, openai, openaiCompatible, openrouter, qwen } from "tsmanus/models";
import { expect, test } from "vitest";
import { convert } from "../../scripts/model-facts/convert.mjs";
import { withCost } from "../../src/core/usage.js";
import { factsOf } from "../../src/models/facts/facts.js";
import { TABLE, TABLE_DATE } from "../../src/models/facts/table.js";
import { PRESETS } from "../../src/models/presets.js";
import { chunk, DONE, modelServer } from "../support/model-server.js";
import { setUp } from "../support/runtime.js";
import { event } from "./support.js";

const apiKey = "k";
const DAY = 86_400_000;

test.each(PRESETS.filter(({ name }) => !["openrouter", "ollama"].includes(name)))(
  "the default model of $name has a window and prices, and 180 days or more to live at the table's date",
  ({ name, defaultModel, create }) => {
    const { retires = "9999-01-01" } = factsOf(name, defaultModel);
    expect(Date.parse(retires) - Date.parse(TABLE_DATE)).toBeGreaterThan(180 * DAY);
    const { contextWindow, prices } = create(defaultModel, { apiKey });
    expect(Math.min(contextWindow / 200_000, prices.input * 100, prices.output * 100)).toBeGreaterThan(1);
  },
);

test("every row of the table passes as a model's options", () => {
  const rows = Object.values(TABLE).flatMap((section) => Object.values(section()));
  expect(rows.length).toBeGreaterThan(300);
  for (const { window: contextWindow, output: maxOutputTokens, prices } of rows) {
    openaiCompatible({ baseURL: "http://127.0.0.1", model: "a", contextWindow, maxOutputTokens, prices });
  }
});

test("a name finds its own row, then its row without a date, then its family's, then its maker's", () => {
  const listed = TABLE.openai()["gpt-6.2-sol"];
  expect(factsOf("openai", "gpt-6.2-sol-2027-01-01")).toEqual(listed);
  expect(factsOf("openai", "gpt-7")).toEqual({ window: 272_000, needsResponses: true });
  expect(factsOf("azure", "gpt-7")).toEqual({ window: 272_000, needsResponses: true });
  expect(factsOf("openrouter", "anthropic/claude-sonnet-4.6")).toEqual(TABLE.anthropic()["claude-sonnet-4-6"]);
  expect(factsOf("openrouter", "openai/gpt-6-sol")).not.toHaveProperty("needsResponses");
  expect(factsOf("anthropic", "claude-haiku-4.5")).toMatchObject({ window: 200_000, thinksByBudget: true });
  expect(["gpt-5.2-chat", "o3-mini"].map((name) => factsOf("azure", name).textOnly)).toEqual([undefined, true]);
  for (const name of ["constructor", "__proto__", "constructor/a", "ep-1"]) {
    expect([factsOf("ark", name), factsOf("openrouter", name)]).toEqual([{}, {}]);
  }
});

test.each([
  ["GPT-6", () => openai("gpt-6-sol", { apiKey }), [922_000, undefined]],
  ["Qwen 3.8", () => qwen("qwen3.8-max", { apiKey }), [991_808, undefined]],
  ["Sonnet 4.6", () => anthropic("claude-sonnet-4-6", { apiKey }), [1_000_000, 128_000]],
  ["Haiku 4.5", () => anthropic("claude-haiku-4-5", { apiKey }), [200_000, 50_000]],
  [
    "Haiku 4.5 with a budget",
    () => anthropic("claude-haiku-4-5", { apiKey, reasoningEffort: "max" }),
    [200_000, 64_000],
  ],
  ["another model behind Anthropic's API", () => anthropic("glm", { apiKey }), [200_000, 16_384]],
  ["BytePlus", () => ark("seed-2-0-pro", { apiKey }), [256_000, 16_384]],
  ["GLM on Ark", () => ark("glm-5-1", { apiKey }), [128_000, 16_384]],
  ["the AI SDK's Claude", () => fromAiSdk(createAnthropic({ apiKey })("claude-opus-5")), [1_000_000, undefined]],
])("the window and the cap of %s", (_name, create, sizes) => {
  const { contextWindow, maxOutputTokens } = create();
  expect([contextWindow, maxOutputTokens]).toEqual(sizes);
});

test("Qwen has its region's prices, and a user's own win", () => {
  const abroad = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1";
  expect(qwen("qwen3.7-plus", { apiKey }).prices).toEqual(TABLE.qwen()["qwen3.7-plus"].prices);
  expect(qwen("qwen3.7-plus", { apiKey, baseURL: abroad }).prices).toEqual(TABLE["qwen-intl"]()["qwen3.7-plus"].prices);
  expect(qwen("qwen3.7-plus", { apiKey, prices: { input: 2, output: 8 } }).prices).toEqual({ input: 2, output: 8 });
});

test("a long prompt is priced at its tier, and an hour's cache at twice the input", () => {
  const tiers = [
    { above: 2000, input: 3, output: 30 },
    { above: 1000, input: 2, output: 20, cached: 1 },
  ];
  const cost = (input) => withCost({ input, output: 100, cached: 500 }, { input: 1, output: 10, tiers }).cost * 1e6;
  expect([1000, 1001, 2001].map(cost).map(Math.round)).toEqual([2000, 3502, 9003]);
  const { prices } = anthropic("claude-haiku-5-5", { apiKey, cache: "1h" });
  for (const each of [prices, ...prices.tiers]) expect(each.cacheWritten).toBe(each.input * 2);
});

test("a run has a cost with no prices set: from the table, or as OpenRouter reports it", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 100, cost: 0.25 };
  const { baseURL } = await modelServer((_asked, response) =>
    response.end(chunk({ content: "Hi" }, "stop") + event({ choices: [], usage }) + DONE),
  );
  const costOn = async (model) => (await setUp([], [], { agent: { model } }).runtime.run("a", "Hi")).usage.cost;
  const { input, output } = factsOf("ark", "doubao-seed-2-1-pro-260628").prices;
  expect(await costOn(ark("doubao-seed-2-1-pro-260628", { baseURL, apiKey }))).toBeCloseTo(
    (input * 1000 + output * 100) / 1e6,
    9,
  );
  expect(await costOn(openrouter("openrouter/auto", { baseURL, apiKey }))).toBe(0.25);
  expect(await costOn(openrouter("openai/gpt-5.4", { baseURL, apiKey }))).toBe(0.25);
  expect(await costOn(openrouter("openai/gpt-5.4", { baseURL, apiKey, prices: { input: 1000, output: 0 } }))).toBe(1);
  expect(await costOn(openaiCompatible({ baseURL, model: "a" }))).toBeUndefined();
});

test("the script turns the catalogue's rows into ours", () => {
  const row = { litellm_provider: "openai", mode: "chat", max_input_tokens: 900, max_output_tokens: 90 };
  const priced = { input_cost_per_token: 2e-6, output_cost_per_token: 8e-6, cache_creation_input_token_cost: 2.5e-6 };
  const long = { input_cost_per_token_above_272k_tokens: 4e-6, output_cost_per_token_above_272k_tokens: 12e-6 };
  const able = { supports_vision: true, supports_reasoning: true, supports_xhigh_reasoning_effort: true };
  const catalogue = {
    "gpt-7": { ...row, ...priced, ...long, ...able, deprecation_date: "2030-01-01" },
    "openai/free": { ...row, input_cost_per_token: 0, output_cost_per_token: 0 },
    "ft:gpt-7": row,
    vectors: { ...row, mode: "embedding" },
    foreign: { ...row, litellm_provider: "other" },
  };
  expect(convert(catalogue, { openai: { "gpt-7": { window: 1 }, "gpt-*": { window: 2 } } })).toEqual({
    openai: {
      free: { window: 900, output: 90, textOnly: true, efforts: [] },
      "gpt-*": { window: 2 },
      "gpt-7": {
        window: 900,
        output: 90,
        efforts: ["low", "medium", "high", "xhigh"],
        needsResponses: true,
        prices: { input: 2, output: 8, cacheWritten: 2.5, tiers: [{ above: 272_000, input: 4, output: 12 }] },
        retires: "2030-01-01",
      },
    },
  });
});
