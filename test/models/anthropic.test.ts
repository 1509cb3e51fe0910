import Anthropic from "@anthropic-ai/sdk";
import fc from "fast-check";
import { anthropic } from "tsmanus/models";
import { afterEach, describe, expect, test, vi } from "vitest";
import { withCost } from "../../src/core/usage.js";
import { NO_MODEL, project } from "../cli/support.js";
import {
  claudeServer,
  complaint,
  eventsOf,
  IMAGE,
  messageOf,
  PIXEL,
  REDACTED,
  refuse,
  sse,
  text,
  thought,
  use,
} from "./claude-server.js";
import { expectToCompile } from "./sdk-types.js";
import { call, failure, historyAfter, KEY, play, request, result, said, tool, user, verdict } from "./support.js";

const MARK = { cache_control: { type: "ephemeral" } };
const INTERLEAVED = [
  thought("先想想。"),
  REDACTED,
  text("One. "),
  thought(""),
  text("Two."),
  use("add", { a: 1 }),
  use("add"),
];

afterEach(() => void vi.unstubAllEnvs());

async function served(script, options = {}) {
  const server = await claudeServer(script);
  const model = anthropic("claude-sonnet-5-6", { baseURL: server.baseURL, apiKey: KEY, ...options });
  return { server, model, ask: (overrides = {}) => model.generate(request(overrides)) };
}

const playing =
  (body, rest = {}) =>
  (_asked, response) =>
    play(response, { chunks: [body], ...rest });

describe("a request", () => {
  test("holds the settings, tools, images and cache marks", async () => {
    const { server, ask } = await served(() => [text("Hi")]);
    const messages = [
      user([text("你好"), IMAGE]),
      said("", [call("c1", "a.b"), call("c2")]),
      { ...result("c1"), images: [IMAGE] },
      { ...result("c2", ""), isError: true },
      user("Hurry."),
    ];
    await ask({ system: "Be brief.", tools: [tool("a.b")], messages });
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PIXEL } };
    expect(server.requests[0].headers).toMatchObject({ "x-api-key": KEY, "anthropic-version": "2026-10-21" });
    expect(server.requests[0].body).toEqual({
      model: "claude-sonnet-5-6",
      stream: true,
      max_tokens: 128_000,
      system: [{ ...text("Be brief."), ...MARK }],
      tools: [{ name: "a_b", description: "Does a.b.", input_schema: { type: "object", properties: {} } }],
      messages: [
        { role: "user", content: [text("你好"), { ...image, ...MARK }] },
        {
          role: "assistant",
          content: [
            { ...use("a_b"), id: "c1" },
            { ...use("add"), id: "c2" },
          ],
        },
        {
          role: "user",
          content: [
            { type: "tool_result", tool_use_id: "c1", content: [text("ok"), image] },
            { type: "tool_result", tool_use_id: "c2", content: [text("(empty)")], is_error: true },
            { ...text("Hurry."), ...MARK },
          ],
        },
      ],
    });
  });

  test.each([
    [undefined, Array(3).fill('{"type":"ephemeral"}')],
    ["1h", Array(3).fill('{"type":"ephemeral","ttl":"1h"}')],
    [false, null],
  ])("of a long session with cache %s has the marks %j", async (cache, marks) => {
    const { server, ask } = await served(() => [text("Hi")], { cache });
    await ask({
      tools: [tool("add")],
      messages: [
        ...Array(9)
          .fill([user("Go."), said("")])
          .flat(),
        user(" "),
      ],
    });
    expect(JSON.stringify(server.requests[0].body).match(/(?<="cache_control":)\{.*?\}/g)).toEqual(marks);
  });

  test("offers a schema with alternatives at the top, or an old tuple, in the form that the API takes", async () => {
    const { server, ask } = await served(() => [text("Hi")]);
    const parameters = {
      properties: { at: { type: "array", items: [{ type: "number" }] } },
      anyOf: [{ required: ["at"] }],
    };
    await ask({ tools: [{ ...tool("add"), parameters }] });
    expect(server.requests[0].body.tools[0]).toMatchObject({
      description: expect.stringContaining('{"anyOf":[{"required":["at"]}]}'),
      input_schema: { properties: { at: { prefixItems: [{ type: "number" }] } } },
    });
  });

  test("has the types of the official SDK", async () => {
    const extraBody = { thinking: { type: "enabled", budget_tokens: 20_000 }, tool_choice: { type: "auto" } };
    const { server, ask } = await served(() => INTERLEAVED, { extraBody, cache: "1h" });
    const history = historyAfter((await ask()).message);
    history.push({ ...history.pop(), images: [IMAGE], isError: true }, user([text("And this?"), IMAGE]));
    await ask({ system: "Be brief.", tools: [tool("add")], messages: history });
    const efforts = ["none", "max"].map((reasoningEffort) => ({
      baseURL: server.baseURL,
      apiKey: KEY,
      reasoningEffort,
    }));
    for (const options of efforts) await anthropic("claude-opus-5", options).generate(request());
    const bodies = server.requests.map(({ body }) => JSON.stringify(body));
    await expectToCompile(
      `import type { MessageCreateParamsStreaming as Request } from "@anthropic-ai/sdk/resources/messages";
      export const ours: Request[] = [${bodies}];
      // @ts-expect-error
      export const misspelt: Request = ${bodies[1].replace('"is_error"', '"isError"')};`,
    );
  }, 180_000);
});

describe("a reply", () => {
  test.each([true, false])("with stream %s goes back block for block as the official SDK reads it", async (stream) => {
    const { server, ask } = await served(
      () => INTERLEAVED.map((block, n) => (block.name ? { ...block, id: `t${n}` } : block)),
      { stream },
    );
    const { message } = await ask();
    expect(message).toMatchObject({
      text: "One. Two.",
      reasoning: "先想想。",
      calls: [{ arguments: '{"a":1}' }, { arguments: "{}" }],
    });
    await ask({ messages: historyAfter(message) });
    const client = new Anthropic({
      baseURL: `http://127.0.0.1:${server.port}`,
      apiKey: KEY,
      defaultHeaders: { "x-api-key": KEY },
    });
    const official = await client.messages
      .stream({ model: "claude-sonnet-5-6", max_tokens: 9, messages: [user("Go.")] })
      .finalMessage();
    expect(server.requests[1].body.messages[1].content).toEqual(JSON.parse(JSON.stringify(official.content)));
    expect(server.refusals).toEqual([]);
  });

  test("as a journal of this format holds it still goes back", async () => {
    const { server, ask } = await served(() => [thought("Hm."), use("add")]);
    await ask({ messages: historyAfter((await ask()).message) });
    const sent = server.requests[1].body.messages[1];
    const blocks = [
      { kind: "reasoning", length: 3, seal: { signature: sent.content[0].signature } },
      { kind: "call", length: 0 },
    ];
    const stored = said("", [call("toolu_0_1")], {
      reasoning: "Hm.",
      echo: { anthropic: { model: "claude-sonnet-5-6", blocks } },
    });
    await ask({ messages: historyAfter(stored) });
    expect(server.requests[2].body.messages[1]).toEqual(sent);
  });

  test("keeps its thinking when a guard rewrites its text, and loses it for another Claude", async () => {
    const { server, ask } = await served(() => [thought("Hm."), text("Secret."), use("add")]);
    const { message } = await ask();
    await ask({ messages: historyAfter({ ...message, text: "***" }) });
    await anthropic("claude-haiku-4-5", { baseURL: server.baseURL, apiKey: KEY }).generate(
      request({ messages: historyAfter(message) }),
    );
    expect(server.requests.slice(1).map(({ body }) => body.messages[1].content)).toMatchObject([
      [thought("Hm."), text("***"), use("add")],
      [text("Secret."), use("add")],
    ]);
  });

  test("counts cached tokens as part of the input", async () => {
    const usage = {
      input_tokens: 4,
      cache_creation_input_tokens: 30,
      cache_read_input_tokens: 200,
      output_tokens: 9,
      output_tokens_details: { thinking_tokens: 6 },
    };
    const { ask } = await served(() => ({ content: [text("Hi")], usage }));
    expect((await ask()).usage).toEqual({ input: 234, output: 9, cached: 200, cacheWritten: 30, reasoning: 6 });
  });

  test.each([
    ["5m", 1.25],
    ["1h", 2],
  ] as const)("a write to the cache of %s costs %d times the input", (cache, factor) => {
    const { prices } = anthropic("a", { apiKey: KEY, cache, prices: { input: 4, output: 0 } });
    expect(withCost({ input: 2e6, output: 0, cacheWritten: 1e6 }, prices).cost).toBe(4 + 4 * factor);
  });

  test.each([
    ["max_tokens", use("add", '{"a": 1')],
    ["model_context_window_exceeded", { ...thought("Unsig"), signature: "" }],
  ])("that ends with %s is truncated, and can be sent back", async (stop_reason, block) => {
    const { server, ask } = await served(() => ({ content: [block], stop_reason }));
    const { message, truncated } = await ask();
    await ask({ messages: [...historyAfter(message), user("Go on.")] });
    expect([truncated, server.refusals]).toEqual([true, []]);
  });

  test("is the same however its bytes are cut, and is an error if it ends before its stop reason", async () => {
    const events = eventsOf(
      messageOf([
        { ...thought("想"), signature: "s" },
        { type: "newer_block" },
        text("天气 🌦"),
        use("add", { a: "é" }),
      ]),
    );
    let scene = { chunks: [sse(...events)] } as any;
    const { ask } = await served((_asked, response) => play(response, scene));
    const whole = await ask();
    expect(whole.message).toMatchObject({ text: "天气 🌦", calls: [{ arguments: '{"a":"é"}' }] });
    const property = fc.asyncProperty(
      fc.nat(events.length * 2),
      fc.integer({ min: 7, max: 200 }),
      async (count, splitEvery) => {
        scene = {
          chunks: [sse(...events.slice(0, count)).replaceAll("\n", "\r\n")],
          splitEvery,
          headers: { "content-type": "text/event-stream" },
        };
        expect(await ask().catch(verdict)).toEqual(count < events.length - 1 ? "retryable" : whole);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 30 });
  });
});

describe("errors", () => {
  test.each([
    [529, "overloaded_error", "Overloaded", "retryable", /limiting requests/],
    [500, "api_error", "Internal server error", "retryable", /failed/],
    [
      400,
      "invalid_request_error",
      "prompt is too long: 200251 tokens > 200000 maximum",
      "context_overflow",
      /too long/,
    ],
    [
      400,
      "invalid_request_error",
      "input length and `max_tokens` exceed context limit: 9 + 9 > 10",
      "context_overflow",
      /too long/,
    ],
    [400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.", "fatal", /billing/],
    [400, "invalid_request_error", "You have reached your specified API usage limits.", "fatal", /billing/],
    [
      400,
      "invalid_request_error",
      "messages.1.content.0: Invalid `signature` in `thinking` block",
      "fatal",
      /signature/,
    ],
    [401, "authentication_error", `invalid x-api-key ${KEY}`, "fatal", /x-api-key \[key\].*Check apiKey/],
    [404, "not_found_error", "model: claude-nope", "fatal", /does not know the model/],
    [413, "request_too_large", "Request exceeds the maximum size", "fatal", /this size/],
  ])("%i %s: %s", async (status, type, message, expected, advice) => {
    const { server, ask } = await served((_asked, response) => refuse(response, status, type, message));
    const error = await failure(ask());
    expect([verdict(error), error.message, server.requests.length]).toEqual([
      expected,
      expect.stringMatching(advice),
      1,
    ]);
  });

  test("a rate limit passes on its wait", async () => {
    const { ask } = await served((_asked, response) =>
      refuse(response, 429, "rate_limit_error", "Slow down", { "retry-after": "7" }),
    );
    expect(await failure(ask())).toMatchObject({ retryable: true, retryAfterMs: 7000, status: 429 });
  });

  test.each([
    ["overloaded_error", "retryable"],
    ["api_error", "retryable"],
    ["invalid_request_error", "fatal"],
  ])("%s in the middle of a stream is %s", async (type, expected) => {
    const { ask } = await served(
      playing(sse(...eventsOf(messageOf([text("Hello")])).slice(0, 4), complaint(type, "No"))),
    );
    const error = await failure(ask());
    expect([verdict(error), error.message]).toEqual([expected, expect.stringContaining(type)]);
  });

  test.each([
    ["refusal", "fatal"],
    ["schema_enforcement_failed", "retryable"],
  ])("the stop reason %s is %s, so its calls never run", async (stop_reason, expected) => {
    const { ask } = await served(() => ({ content: [use("add")], stop_reason }));
    expect(verdict(await failure(ask()))).toBe(expected);
  });
});

describe("settings", () => {
  test.each(["", "/", "/v1", "/v1/messages/", "/relay"])("ANTHROPIC_BASE_URL may end in %j", async (ending) => {
    const server = await claudeServer(() => [text("Hi")]);
    vi.stubEnv("ANTHROPIC_BASE_URL", `http://127.0.0.1:${server.port}${ending}`);
    vi.stubEnv("ANTHROPIC_API_KEY", " from-env\n");
    await anthropic("a").generate(request());
    const url = `${ending === "/relay" ? ending : ""}/v1/messages`;
    expect(server.requests).toMatchObject([{ url, headers: { "x-api-key": "from-env" } }]);
  });

  test.each([
    [{ apiKey: undefined }, /Set ANTHROPIC_API_KEY/],
    [{ temperature: 1 }, /no temperature/],
    [{ cache: true }, /"5m", "1h" or false/],
    [{ baseURL: undefined }, /^ANTHROPIC_BASE_URL must be a URL/],
  ])("%o is refused", (options, message) => {
    vi.stubEnv("ANTHROPIC_API_KEY", "");
    vi.stubEnv("ANTHROPIC_BASE_URL", "relay.example");
    expect(() => anthropic("a", { baseURL: "http://127.0.0.1", apiKey: KEY, ...options } as any)).toThrow(message);
  });

  test("the command runs on --model anthropic:NAME, and doctor checks the key in .env", async () => {
    const server = await claudeServer(({ headers }, response) =>
      headers["x-api-key"] === KEY
        ? [thought("Easy."), text("Hello.")]
        : refuse(response, 401, "authentication_error", "invalid x-api-key"),
    );
    const p = await project();
    p.write(".env", `ANTHROPIC_API_KEY=${KEY}\n`);
    const env = { ...NO_MODEL, ANTHROPIC_BASE_URL: server.baseURL };
    const [ran, good, bad] = await Promise.all([
      p.json(["run", "Greet.", "--model", "anthropic:claude-haiku-4-5"], { env }),
      p.json(["doctor"], { env }),
      p.json(["doctor"], { env: { ...env, ANTHROPIC_API_KEY: "wrong-key" } }),
    ]);
    expect(ran).toMatchObject({ status: "completed", text: "Hello." });
    expect(server.requests.find(({ body }) => body.system).body.model).toBe("claude-haiku-4-5");
    expect(good[1]).toMatchObject({ ok: true, detail: expect.stringContaining("anthropic:claude-sonnet-5-6 replied") });
    expect(bad[1]).toMatchObject({ ok: false, detail: expect.stringContaining("Check ANTHROPIC_API_KEY") });
  });
});
