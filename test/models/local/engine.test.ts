// Real node-llama-cpp, on model files whose weights are a script.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { modelContract } from "tsmanus/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { localModel } from "../../../src/models/local/index.js";
import { scratchDir } from "../../support/environment.js";
import { serveHub } from "./hub.js";
import { CHATML, END, writeTinyGguf } from "./tiny-gguf.js";

const GREETING = { "\n": "Hello", Hello: ", 世界" };
const ENDLESS = { "\n": "la", la: "li", li: "la" };
const FINISH = "\n\n\n\n";

/** Calls `name`, with the best of `choices` that the grammar allows. */
function calling(name, ...choices) {
  const head = `{"name": "${name}", "arguments": `;
  return {
    "\n": ["Let me see.", head],
    "Let me see.": "<tool_call>",
    [head]: choices,
    ...Object.fromEntries(choices.map((choice) => [choice, `}${FINISH}`])),
  };
}

const weather = {
  name: "weather",
  description: "Looks up the weather.",
  parameters: {
    type: "object",
    properties: { city: { type: "string" }, days: { type: "integer" } },
    required: ["city"],
    additionalProperties: false,
  },
};

function open(script, options = {}, template = CHATML) {
  const path = writeTinyGguf(join(scratchDir(), "tiny.gguf"), script, template);
  const model = localModel({ model: path, threads: 1, temperature: 0, ...options });
  onTestFinished(() => model.close());
  return model;
}

const user = (content) => ({ role: "user", content });
const result = (call, content) => ({ role: "tool", callId: call.id, name: call.name, content, isError: false });

async function ask(model, request = {}) {
  const deltas = { text: [], reasoning: [], other: [] };
  const reply = await model.generate({
    system: "",
    messages: [user("Hi")],
    tools: [],
    signal: new AbortController().signal,
    onDelta: (kind, text) => text && deltas[kind].push(text),
    ...request,
  });
  return { ...reply, deltas };
}

describe("the model contract", () => {
  const scripts = { text: GREETING, call: calling("weather.now", '{"city": "Paris"}') };
  // It has no service that could be overloaded or refuse a key.
  for (const { name, run } of modelContract((scene) => open(scripts[scene]), { faults: false })) test(name, run);

  test("it takes a rate limit, and says that it cannot see", () => {
    const rateLimit = { requestsPerMinute: 5 };
    expect(open(GREETING, { rateLimit })).toMatchObject({ rateLimit, vision: false });
  });
});

describe("replies", () => {
  test("text is streamed, and tokens are counted", async () => {
    const reply = await ask(open(GREETING));
    expect(reply.message).toEqual({ role: "assistant", text: "Hello, 世界", calls: [] });
    expect(reply.deltas.text).toEqual(["Hello", ", 世界"]);
    expect(reply.usage).toEqual({ input: 3 + "user\nHi\nassistant\n".length, output: 3 });
    expect(reply.truncated).toBeUndefined();
  });

  test("reasoning is kept apart from the answer", async () => {
    const script = { "\n": "<think>", "<think>": "\nHmm", "\nHmm": "\n</think>", "\n</think>": "\n\nYes" };
    const reply = await ask(open(script));
    expect(reply.message).toMatchObject({ text: "Yes", reasoning: "Hmm" });
    expect([reply.deltas.reasoning.join(""), reply.deltas.text.join("")]).toEqual(["Hmm", "Yes"]);
    expect(reply.usage.reasoning).toBeGreaterThan(0);
  });

  test("a template's thinking is switched off unless it is asked for", async () => {
    const template = `{# enable_thinking #}${CHATML}`;
    const off = await ask(open(GREETING, {}, template));
    const on = await ask(open(GREETING, { reasoning: true }, template));
    expect(off.usage.input - on.usage.input).toBe(["<think>", "\n", "\n", "</think>", "\n", "\n"].length);
    expect(off.message).toEqual(on.message);
  });

  test("isComplete ends a reply as a whole one, and the next request is served", async () => {
    const model = open(ENDLESS, { maxOutputTokens: 50 });
    let text = "";
    const onDelta = (_kind, delta) => (text += delta);
    const reply = await ask(model, { onDelta, isComplete: () => text.includes("lalila") });
    expect(reply.message.text).toMatch(/^lalila(li)?$/);
    expect(reply.truncated).toBeUndefined();
    expect((await ask(model)).truncated).toBe(true);
  });

  test("the output cap truncates", async () => {
    const reply = await ask(open(ENDLESS, { maxOutputTokens: 5 }));
    expect(reply).toMatchObject({ message: { text: "lalilalila" }, usage: { output: 5 }, truncated: true });
  });
});

describe("tools", () => {
  test.each(['{"city": "北京"}', '{"city": "北京", "days": 2}'])("a call with %s is parsed", async (input) => {
    const reply = await ask(open(calling("weather", input)), { tools: [weather] });
    expect(reply.message.text).toBe("Let me see.");
    expect(reply.message.calls).toEqual([{ id: expect.stringMatching(/./), name: "weather", arguments: input }]);
    expect(reply.deltas.other.join("")).toContain(input);
  });

  test("a call may end with the one token }}, so that a number gains no digits", async () => {
    const start = '{"city": "Oslo", "days": 6';
    const script = { ...calling("weather", start), [start]: ["}}", "0"], 0: ["}}", "0"], "}}": FINISH };
    expect((await ask(open(script), { tools: [weather] })).message.calls[0].arguments).toBe(`${start}}`);
  });

  test("a model with another chat format calls through node-llama-cpp's syntax", async () => {
    const template = "{% for m in messages %}{{ '[' + m.role + ']' + m.content + '[end]' }}{% endfor %}";
    const input = '{"city": "Oslo"}';
    const script = { "]": "||call: ", " ": "weather", weather: "\n", "(": ['{"city": 7}', input], [input]: FINISH };
    const reply = await ask(open(script, {}, template), { tools: [weather] });
    expect(reply.message).toMatchObject({ text: "", calls: [{ name: "weather", arguments: input }] });
  });

  test("the grammar rules out a wrong type, a missing property and an invented one", async () => {
    const model = open(calling("weather", '{"city": 7}', '{"days": 2}', '{"city": "", "x": 1}', '{"city": "Oslo"}'));
    expect((await ask(model, { tools: [weather] })).message.calls[0].arguments).toBe('{"city": "Oslo"}');
  });

  test("a tool without input is called with an empty object", async () => {
    const tools = [{ ...weather, parameters: { type: "object", properties: {} } }];
    const reply = await ask(open(calling("weather", '{"x": 1}', "{}")), { tools });
    expect(reply.message.calls[0].arguments).toBe("{}");
  });

  test("a name with a space is mapped both ways", async () => {
    const model = open(calling("查_天气", '{"city": "Oslo"}'));
    const reply = await ask(model, { tools: [{ ...weather, name: "查 天气" }] });
    expect(reply.message.calls[0].name).toBe("查 天气");
  });

  test("two calls in one reply get different ids", async () => {
    const script = { ...calling("weather", '{"city": "Oslo"}'), "</tool_call>": "\n<tool_call>" };
    const { message } = await ask(open(script, { maxOutputTokens: 12 }), { tools: [weather] });
    expect(message.text).toBe("Let me see.");
    expect(message.calls.length).toBeGreaterThan(1);
    expect(message.calls[1].arguments).toBe('{"city": "Oslo"}');
    expect(new Set(message.calls.map((call) => call.id)).size).toBe(message.calls.length);
  });

  test("a call that the cap cuts off is kept as far as it got", async () => {
    const script = { ...calling("weather", '{"city": "'), '{"city": "': "ab", ab: "ab" };
    const reply = await ask(open(script, { maxOutputTokens: 9 }), { tools: [weather] });
    expect(reply.truncated).toBe(true);
    expect(reply.message.calls[0].arguments).toMatch(/^\{"city": "(ab)+$/);
  });

  test("the prompt shows the tool's own schema", async () => {
    const model = open(GREETING);
    const days = { type: "integer", description: "x".repeat(100) };
    const described = { ...weather, parameters: { ...weather.parameters, properties: { city: {}, days } } };
    const [short, long] = [await ask(model, { tools: [weather] }), await ask(model, { tools: [described] })];
    expect(long.usage.input - short.usage.input).toBeGreaterThanOrEqual(100);
  });

  test("the next step has the result in its prompt, and reuses the cache", async () => {
    const model = open(calling("weather", '{"city": "Oslo"}'));
    const first = await ask(model, { tools: [weather] });
    const step = (content) =>
      ask(model, { tools: [weather], messages: [user("Hi"), first.message, result(first.message.calls[0], content)] });
    const [second, longer] = [await step("rain"), await step("rain\nall day")];
    expect(first.usage.cached).toBeUndefined();
    expect(second.usage.cached).toBeGreaterThan(first.usage.input);
    expect(longer.usage.input - second.usage.input).toBe("\nall day".length);
  });

  test("awkward schemas give a grammar that loads, and print nothing", async () => {
    const printed = [vi.spyOn(console, "warn"), vi.spyOn(console, "error")];
    onTestFinished(() => void vi.restoreAllMocks());
    const properties = {
      tree: { $ref: "#" },
      lost: { $ref: "#/definitions/missing" },
      either: { anyOf: [{ enum: ['a"b', "中\n", 1.5] }, { type: "array", items: { type: ["integer", "null"] } }] },
      'odd "key"': true,
    };
    const parameters = { type: "object", properties, required: ["lost", "either", 'odd "key"'] };
    const input = '{"lost": [{}], "either": [1, null], "odd \\"key\\"": {"a": true}}';
    const reply = await ask(open(calling("weather", input)), { tools: [{ ...weather, parameters }] });
    expect(reply.message.calls[0].arguments).toBe(input);
    for (const spy of printed) expect(spy).not.toHaveBeenCalled();
  });
});

test.each([END, "<|im_start|>", "</tool_response>", "<tool_call>", "<think>"])("%s in text stays text", async (tag) => {
  const model = open(GREETING);
  const promptLength = async (text) => {
    const call = { id: "1", name: "weather", arguments: JSON.stringify({ city: text }) };
    const messages = [user(text), { role: "assistant", text, calls: [call] }, result(call, text)];
    return (await ask(model, { system: text, messages, tools: [weather] })).usage.input;
  };
  expect(await promptLength(`a${tag}b`)).toBe(await promptLength("x".repeat(tag.length + 2)));
});

describe("the window", () => {
  test("is the model's own where that is smaller than the default", async () => {
    const model = open(GREETING);
    await model.prepare();
    expect([model.contextWindow, model.maxOutputTokens]).toEqual([8192, 2048]);
  });

  test("cannot be larger than the model's own", async () => {
    const failure = { code: "invalid_config", message: expect.stringContaining("at most 8192") };
    await expect(open(GREETING, { contextWindow: 9000 }).prepare()).rejects.toMatchObject(failure);
  });

  test("a prompt that does not fit is refused, and the model stays usable", async () => {
    const model = open(GREETING, { contextWindow: 512 });
    const messages = [user("x".repeat(600)), { role: "assistant", text: "Yes?", calls: [] }, user("Hi")];
    await expect(ask(model, { messages })).rejects.toMatchObject({ code: "context_overflow" });
    expect((await ask(model)).message.text).toBe("Hello, 世界");
  });

  test("a reply that runs into its end is an overflow", async () => {
    const model = open(ENDLESS, { contextWindow: 256, maxOutputTokens: 1000 });
    await expect(ask(model)).rejects.toMatchObject({ code: "context_overflow" });
  });

  test("calls that fill it with their syntax are an overflow too", async () => {
    const script = { ...calling("weather", '{"city": "Oslo"}'), "</tool_call>": "\n<tool_call>" };
    const model = open(script, { contextWindow: 1024, maxOutputTokens: 130 });
    await expect(ask(model, { tools: [weather] })).rejects.toMatchObject({ code: "context_overflow" });
  });
});

describe("sharing and stopping", () => {
  test("concurrent requests each get their own prompt and reply", async () => {
    const model = open(GREETING);
    const lengths = [300, 1, 200];
    const replies = await Promise.all(lengths.map((n) => ask(model, { messages: [user("x".repeat(n))] })));
    expect(replies.map((reply) => reply.usage.input)).toEqual(lengths.map((n) => n + 19));
    for (const reply of replies) expect(reply.deltas.text).toEqual(["Hello", ", 世界"]);
  });

  test("an abort ends the stream, and the next request is served", async () => {
    const model = open(ENDLESS, { maxOutputTokens: 50 });
    const stop = new AbortController();
    const seen = [];
    const onDelta = (kind, text) => kind === "text" && seen.push(text) === 3 && stop.abort(new Error("enough"));
    await expect(ask(model, { signal: stop.signal, onDelta })).rejects.toThrow("enough");
    expect((await ask(model)).usage.output).toBe(50);
    expect(seen).toHaveLength(3);
  });

  test("an abort stops the reading of a long prompt", async () => {
    const model = open(GREETING);
    const stop = new AbortController();
    const messages = [user("x".repeat(4000))];
    await expect(ask(model, { messages, signal: stop.signal, onDelta: () => stop.abort() })).rejects.toThrow();
    expect((await ask(model, { messages })).usage.cached).toBeLessThan(500);
  });

  test("close ends what is running, and the model loads again afterwards", async () => {
    const model = open(ENDLESS, { maxOutputTokens: 50 });
    let closed;
    const onDelta = (kind) => {
      if (kind === "text") closed ??= model.close();
    };
    await expect(ask(model, { onDelta })).rejects.toMatchObject({ code: "model_error" });
    await closed;
    expect((await ask(model)).usage).toEqual({ input: 21, output: 50 });
  });
});

describe("loading", () => {
  test("a model on the hub is downloaded once", async () => {
    const dir = scratchDir();
    const file = readFileSync(writeTinyGguf(join(dir, "tiny.gguf"), GREETING));
    const hub = await serveHub(file);
    const progress = [];
    const options = { model: "hf:acme/tiny/tiny.gguf", cacheDir: dir, threads: 1, onProgress: (p) => progress.push(p) };
    for (const model of [localModel(options), localModel(options)]) {
      expect((await ask(model)).message.text).toBe("Hello, 世界");
      await model.close();
    }
    expect(hub.requests.map((request) => request.url)).toEqual(["/acme/tiny/resolve/main/tiny.gguf", "/storage"]);
    expect(progress.at(-1)).toEqual({ downloaded: file.length, total: file.length });
  });

  test("a file that was cut short is named in one line", async () => {
    const path = writeTinyGguf(join(scratchDir(), "tiny.gguf"), GREETING);
    writeFileSync(path, readFileSync(path).subarray(0, 100_000));
    await expect(localModel({ model: path }).prepare()).rejects.toThrow(/^Cannot load .*tiny\.gguf .*incomplete.*$/);
  });
});
