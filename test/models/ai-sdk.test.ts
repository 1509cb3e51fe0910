import { createAnthropic as createAnthropic6 } from "@ai-sdk/anthropic-6";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createOpenAICompatible as createOpenAICompatible6 } from "@ai-sdk/openai-compatible-6";
import { fromAiSdk } from "tsmanus/models";
import { afterEach, describe, expect, test, vi } from "vitest";
import { chunk, DONE } from "../support/model-server.js";
import { ADAPTERS, aiSdkAdapters } from "./adapters.js";
import { complaint, eventsOf, IMAGE, messageOf, PIXEL, refuse, sse, text } from "./claude-server.js";
import { event, failure, KEY, play, request, tool, user, verdict } from "./support.js";

/** 7 asks for Node 22, so users of Node 20 stay on 6. What these tests use of 7 runs on Node 20 too. */
const SDKS = [
  { version: 7, adapters: ADAPTERS },
  { version: 6, adapters: aiSdkAdapters(createOpenAICompatible6, createAnthropic6) },
];
const HELLO = eventsOf(messageOf([text("Hello")]));
const playing =
  (body, end = "close") =>
  (_asked, response) =>
    void play(response, { headers: { "content-type": "text/event-stream" }, chunks: [body], end });

afterEach(() => void vi.unstubAllEnvs());

describe.each(SDKS)("the providers of AI SDK $version", ({ adapters }) => {
  const { "@ai-sdk/openai-compatible": compatible, "@ai-sdk/anthropic": claude } = adapters;

  test("the settings reach the provider's request", async () => {
    const providerOptions = { acme: { reasoningEffort: "low" } };
    const { server, model } = await compatible(() => "Hi", { temperature: 0, maxOutputTokens: 99, providerOptions });
    await model.generate(
      request({ system: "Be brief.", tools: [tool("add")], messages: [user([text("This?"), IMAGE])] }),
    );
    expect(model.id).toBe("acme.chat:sample");
    expect(server.requests[0].body).toMatchObject({
      temperature: 0,
      max_tokens: 99,
      reasoning_effort: "low",
      tools: [{ function: tool("add") }],
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: [text("This?"), { image_url: { url: `data:image/png;base64,${PIXEL}` } }] },
      ],
    });
  });

  test("usage has the cached and the reasoning tokens", async () => {
    const counts = { input_tokens: 4, cache_creation_input_tokens: 30, cache_read_input_tokens: 200, output_tokens: 9 };
    const first = await claude(playing(sse(...eventsOf(messageOf([text("Hi")], { usage: counts })))));
    expect((await first.model.generate(request())).usage).toEqual({
      input: 234,
      output: 9,
      cached: 200,
      cacheWritten: 30,
    });
    const usage = { prompt_tokens: 10, completion_tokens: 9, completion_tokens_details: { reasoning_tokens: 6 } };
    const second = await compatible(playing(chunk({ content: "Hi" }, "stop") + event({ choices: [], usage }) + DONE));
    expect((await second.model.generate(request())).usage).toEqual({ input: 10, output: 9, reasoning: 6 });
  });

  test("a call that the cap cuts off is truncated, with its arguments as written", async () => {
    const { model } = await compatible(() => ({ calls: [{ name: "add", arguments: '{"a": 10' }], finish: "length" }));
    expect(await model.generate(request())).toMatchObject({
      truncated: true,
      message: { calls: [{ arguments: '{"a": 10' }] },
    });
  });

  test.each([
    ["a completion that ends early", compatible, playing(chunk({ content: "He" })), "retryable"],
    ["a reset connection", compatible, playing(chunk({ content: "He" }), "destroy"), "retryable"],
    ["a content filter", compatible, () => ({ text: "He", finish: "content_filter" }), "fatal"],
    ["an empty account", compatible, (_, response) => refuse(response, 429, "insufficient_quota", "Pay"), "fatal"],
    ["a message that ends early", claude, playing(sse(...HELLO.slice(0, -2))), "retryable"],
    [
      "overload in mid-stream",
      claude,
      playing(sse(...HELLO.slice(0, 4), complaint("overloaded_error", "No"))),
      "retryable",
    ],
    ["overload as the first event", claude, playing(sse(complaint("overloaded_error", "No"))), "retryable"],
  ])("%s", async (_name, create, script, expected) => {
    const { server, model } = await create(script);
    expect([verdict(await failure(model.generate(request()))), server.requests.length]).toEqual([expected, 1]);
  });

  test("a server that is down is worth another attempt", async () => {
    const { server, model } = await compatible(() => "Hi");
    await server.close();
    expect(verdict(await failure(model.generate(request())))).toBe("retryable");
  });

  test("an error passes on the wait, and holds neither the key nor the prompt", async () => {
    vi.stubEnv("ACME_API_KEY", KEY);
    const { model } = await compatible((_, response) =>
      refuse(response, 429, "rate_limit", `Slow, ${KEY}`, { "retry-after": "7" }),
    );
    const error = await failure(model.generate(request()));
    expect(error).toMatchObject({ retryAfterMs: 7000, status: 429, message: expect.stringContaining("Slow, [key]") });
    expect(error.cause).toBeUndefined();
  });
});

const provider = createOpenAICompatible({ name: "acme", baseURL: "http://127.0.0.1" });

test.each([
  ["a name", "openai/gpt-5", {}, /provider's language model/],
  ["a provider", provider, {}, /provider's language model/],
  ["an embedding model", provider.embeddingModel("a"), {}, /provider's language model/],
  ["a model of AI SDK 4", { specificationVersion: "v1", doStream() {} }, {}, /follows v1/],
  ["a key", provider("a"), { apiKey: "k" }, /"apiKey" is not a setting/],
  [
    "options without their provider",
    provider("a"),
    { providerOptions: { seed: 1 } },
    /providerOptions.seed of fromAiSdk must be an object/,
  ],
])("%s is refused", (_name, model, options, message) => {
  expect(() => fromAiSdk(model as any, options)).toThrow(message);
});

test("a key that only the provider's package knows is masked where the server repeats it", async () => {
  const { model } = await ADAPTERS["@ai-sdk/openai-compatible"](({ headers }, response) =>
    response.writeHead(401).end(JSON.stringify({ error: { message: `Wrong key: ${headers.authorization}` } })),
  );
  expect((await failure(model.generate(request()))).message).toContain('"Wrong key: Bearer [key]"');
});
