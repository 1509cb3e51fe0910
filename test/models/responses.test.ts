import fc from "fast-check";
import OpenAI from "openai";
import { ark, openai, openaiCompatible } from "tsmanus/models";
import { describe, expect, test } from "vitest";
import { project } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";
import { IMAGE, PIXEL, sse } from "./claude-server.js";
import { eventsOf, refuse, responseOf, responsesServer } from "./responses-server.js";
import { expectToCompile } from "./sdk-types.js";
import { failure, historyAfter, KEY, play, request, tool, verdict } from "./support.js";

const MODEL = "gpt-6.2-sol";
const WORK = {
  reasoning: ["先想想。", "Then add."],
  text: "On it.",
  calls: [{ name: "a_b", arguments: '{"id":12345678901234567890}' }, { name: "add" }],
};
const ASKED = {
  index: 0,
  headers: {},
  body: { reasoning: { summary: "auto" }, include: ["reasoning.encrypted_content"] },
};

async function served(script, options = {}, name = MODEL) {
  const server = await responsesServer(script);
  const model = openai(name, { baseURL: server.baseURL, apiKey: KEY, ...options });
  return { server, model, ask: (overrides = {}) => model.generate(request({ tools: [tool("a.b")], ...overrides })) };
}

const playing = (events, rest = {}) =>
  served((_asked, response) => play(response, { chunks: [sse(...events)], ...rest }));

describe("a request", () => {
  test("holds the settings, and gives a turn back with its encrypted reasoning and its images", async () => {
    const { server, ask } = await served(() => WORK, { reasoningEffort: "high", maxOutputTokens: 900 });
    const history = historyAfter((await ask()).message);
    history[2].images = [IMAGE];
    await ask({ system: "Be brief.", messages: history });
    expect(server.requests[1].body).toEqual({
      model: MODEL,
      stream: true,
      store: false,
      include: ["reasoning.encrypted_content"],
      reasoning: { effort: "high", summary: "auto" },
      max_output_tokens: 900,
      instructions: "Be brief.",
      tools: [{ ...tool("a.b"), name: "a_b", type: "function", strict: false }],
      input: [
        { type: "message", role: "user", content: [{ type: "input_text", text: "Go." }] },
        {
          type: "reasoning",
          id: "rs_0",
          summary: [{ type: "summary_text", text: "先想想。\n\nThen add." }],
          encrypted_content: expect.any(String),
        },
        { type: "message", role: "assistant", content: "On it.", phase: "commentary" },
        { type: "function_call", call_id: "call_0_0", name: "a_b", arguments: '{"id":12345678901234567890}' },
        { type: "function_call", call_id: "call_0_1", name: "add", arguments: "{}" },
        { type: "function_call_output", call_id: "call_0_0", output: "ok" },
        { type: "function_call_output", call_id: "call_0_1", output: "ok" },
        {
          type: "message",
          role: "user",
          content: [
            { type: "input_text", text: "Images in the result of call 1 (add):" },
            { type: "input_image", detail: "auto", image_url: `data:image/png;base64,${PIXEL}` },
          ],
        },
      ],
    });
    expect(server.refusals).toEqual([]);

    const bodies = server.requests.map(({ body }) => JSON.stringify(body));
    await expectToCompile(
      `import type { ResponseCreateParamsStreaming as Request } from "openai/resources/responses/responses";
      export const ours: Request[] = [${bodies}];
      // @ts-expect-error
      export const misspelt: Request = ${bodies[1].replace('"call_id"', '"callId"')};`,
    );
  }, 180_000);

  test.each([
    ["gpt-5.6", {}, "responses"],
    ["gpt-6-astra", {}, "responses"],
    ["gpt-5.3-codex", {}, "responses"],
    ["gpt-5.4-pro", {}, "responses"],
    ["gpt-7-unheard-of", {}, "responses"],
    ["gpt-prod", {}, "chat/completions"],
    ["gpt-5.4", { reasoningEffort: "low" }, "responses"],
    ["gpt-4o", { api: "responses" }, "responses"],
    ["gpt-5.4", {}, "chat/completions"],
    ["gpt-5.4", { reasoningEffort: "none" }, "chat/completions"],
    ["gpt-4o", { reasoningEffort: "high" }, "chat/completions"],
    ["gpt-oss-120b", {}, "chat/completions"],
    ["a-gateway's-own", { reasoningEffort: "high" }, "chat/completions"],
    ["gpt-5.6", { api: "chat" }, "chat/completions"],
  ])("for %s with %j goes to /%s", async (name, options, path) => {
    const { server, ask } = await served(() => ({ text: "Hi" }), options, name);
    const outcome = await ask().then(({ message }) => message.text, String);
    expect(server.requests[0].url).toBe(`/v1/${path}`);
    expect(outcome).toMatch(path === "responses" ? /^Hi$/ : /Set api to "responses"/);
  });

  test.each([
    ["/openai/deployments/mine/chat/completions?api-version=1", "gpt-5.6", "/openai/v1/responses", "mine"],
    ["/openai/responses?api-version=2", "mine", "/openai/responses?api-version=2", "mine"],
  ])("to Azure's %s for %s goes to %s", async (path, name, used, model) => {
    const server = await responsesServer(() => ({ text: "Hi" }));
    await openaiCompatible({ baseURL: server.baseURL.replace("/v1", path), model: name, apiKey: KEY }).generate(
      request(),
    );
    const [{ url, headers, body }] = server.requests;
    expect([url, body.model, headers["api-key"], headers.authorization]).toEqual([used, model, KEY, undefined]);
  });

  test("to Ark has its switch, asks for no summary, and returns its reasoning with the status", async () => {
    const output = [
      { type: "reasoning", id: "rs_1", status: "completed", summary: [], encrypted_content: "E" },
      { type: "function_call", call_id: "c", name: "add", arguments: "{}" },
    ];
    const server = await modelServer((_asked, response) =>
      response.end(JSON.stringify({ status: "completed", output })),
    );
    const options = { baseURL: server.baseURL, apiKey: KEY, api: "responses", reasoningEffort: "max" } as const;
    const model = ark("doubao-seed-2-1-pro-260628", options);
    await model.generate(request({ messages: historyAfter((await model.generate(request())).message) }));
    const { thinking, reasoning, input } = server.requests[1].body;
    expect([thinking, reasoning, input[1]]).toEqual([{ type: "enabled" }, { effort: "high" }, output[0]]);
  });

  test("to a model that does not reason asks for nothing about reasoning", async () => {
    const { server, ask } = await served(
      () => ({ text: "Hi" }),
      { api: "responses", reasoningEffort: "low" },
      "gpt-4o",
    );
    await ask();
    expect(Object.keys(server.requests[0].body)).toEqual(["model", "stream", "store", "tools", "input"]);
  });

  test.each([
    ["reasoning", "Your organization must be verified to generate reasoning summaries."],
    ["include", "Encrypted content is not supported with this model."],
  ])("goes without %s once the server has refused it", async (field, message) => {
    const { server, ask } = await served(({ body }, response) => (body[field] ? refuse(response, 400, message) : WORK));
    await ask({ messages: historyAfter((await ask()).message) });
    expect(server.requests.map(({ body }) => field in body)).toEqual([true, false, false]);
    expect(server.refusals).toEqual([]);
  });

  test("goes on under another account, which cannot read the reasoning, at the cost of one request", async () => {
    const { server, ask } = await served(() => WORK);
    const messages = historyAfter((await ask()).message);
    const other = openai(MODEL, { baseURL: server.baseURL, apiKey: "another" });
    for (const _ of [1, 2]) await other.generate(request({ messages }));
    const sent = server.requests.slice(1).map(({ body }) => body.input.some(({ type }) => type === "reasoning"));
    expect([sent, server.refusals.length]).toEqual([[true, false, false], 1]);
  });
});

describe("a reply", () => {
  test.each([true, false])("with stream %s is what the official SDK reads from the same server", async (stream) => {
    const { server, ask } = await served(() => WORK, { stream });
    const { message } = await ask();
    const client = new OpenAI({ baseURL: server.baseURL, apiKey: KEY });
    const { stream: _, ...body } = server.requests[0].body;
    const seen = [];
    const official = stream
      ? await client.responses
          .stream(body)
          .on("response.output_text.delta", ({ snapshot }) => seen.push(snapshot))
          .finalResponse()
      : await client.responses.create(body);
    const [thought, , ...calls] = official.output as any[];
    expect(message).toMatchObject({
      text: stream ? seen.at(-1) : official.output_text,
      reasoning: thought.summary.map(({ text }) => text).join("\n\n"),
      calls: calls.map((call, n) => ({ name: ["a.b", "add"][n], arguments: call.arguments })),
    });
    expect(message.text).toBe("On it.");
  });

  test("is the same wherever the network cuts it, and with any of its deltas or its list of items missing", async () => {
    const events = eventsOf(responseOf(ASKED, WORK));
    let played;
    const { ask } = await served((_asked, response) => play(response, played));
    played = { chunks: [sse(...events)] };
    const expected = await ask();
    const kinds = [/\.delta|part/, /\.delta|part|added/, /^response\.(?!completed)/, /item\.done/, /^$/];
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 40, max: 900 }), fc.constantFrom(...kinds), async (splitEvery, dropped) => {
        played = { chunks: [sse(...events.filter(({ type }) => !dropped.test(type)))], splitEvery };
        expect(await ask()).toEqual(expected);
      }),
      { seed: 17, numRuns: 25 },
    );
    const { response } = events.at(-1);
    for (const output of [[], response.output.slice(1)]) {
      played = {
        chunks: [sse(...events.slice(0, -1), { type: "response.completed", response: { ...response, output } })],
      };
      expect(await ask()).toEqual(expected);
    }
  });

  test("counts what the cache read and wrote, and the reasoning", async () => {
    const usage = {
      input_tokens: 100,
      input_tokens_details: { cached_tokens: 60, cache_write_tokens: 30 },
      output_tokens: 9,
      output_tokens_details: { reasoning_tokens: 6 },
    };
    const { ask } = await served(() => ({ text: "Hi", usage }));
    expect((await ask()).usage).toEqual({ input: 100, cached: 60, cacheWritten: 30, output: 9, reasoning: 6 });
  });

  test("that reaches the cap is truncated", async () => {
    const cut = { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } };
    expect(await (await served(() => ({ ...WORK, ...cut }))).ask()).toMatchObject({ truncated: true });
  });

  const whole = eventsOf(responseOf(ASKED, WORK));
  const ending = (status, rest) => [
    ...whole.slice(0, -1),
    { type: `response.${status}`, response: { status, ...rest } },
  ];
  test.each([
    ["breaks off", whole.slice(0, -1), "retryable"],
    ["fails", ending("failed", { error: { code: "server_error", message: "Oops." } }), "retryable"],
    [
      "is too long",
      ending("failed", { error: { code: "context_length_exceeded", message: "No." } }),
      "context_overflow",
    ],
    ["is filtered", ending("incomplete", { incomplete_details: { reason: "content_filter" } }), "fatal"],
    ["reports an error", [whole[0], { type: "error", code: "insufficient_quota", message: "Pay." }], "fatal"],
    ["leaves a call open", [...whole.slice(0, -3), { type: "response.completed", response: {} }], "retryable"],
    ["is a chat completion", [{ type: "chunk", choices: [] }], "fatal"],
  ])("that %s is %s", async (_name, events, expected) => {
    expect(verdict(await failure((await playing(events)).ask()))).toBe(expected);
  });
});

test("the command finishes a job with a call on GPT-6, with its flags and a cost", async () => {
  const create = { command: "create", path: "note.txt", file_text: "Hi" };
  const server = await responsesServer(({ index }) =>
    index ? { text: "Written." } : { reasoning: "Hm.", calls: [{ name: "str_replace_editor", arguments: create }] },
  );
  const p = await project();
  const env = { LLM_API_URL: "", LLM_MODEL: "", OPENAI_API_KEY: KEY, OPENAI_BASE_URL: server.baseURL };
  const flags = ["--model", `openai:${MODEL}`, "--reasoning-effort", "none", "--max-output-tokens", "5000"];
  const result = await p.json(["run", "Write note.txt", ...flags], { env });
  expect(result).toMatchObject({ status: "completed", text: "Written." });
  expect(result.usage.cost).toBeGreaterThan(0);
  expect(server.requests[1].body).toMatchObject({ reasoning: { effort: "low" }, max_output_tokens: 5000 });
  expect(server.refusals).toEqual([]);
});
