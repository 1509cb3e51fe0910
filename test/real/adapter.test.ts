// The plumbing between an adapter and a real model. How good the model's answers are is not judged here.
import { describe, expect, onTestFinished, test } from "vitest";
import { SLOW, TARGETS, WINDOW } from "./targets.js";

const user = (content) => ({ role: "user", content });
const STORY = [user("Write a long story about a lighthouse.")];
const WEATHER = {
  system: "You are a helpful assistant.",
  messages: [user("What is the weather in Paris?")],
  tools: [
    {
      name: "get_weather",
      description: "Get the weather of a city.",
      parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    },
  ],
};

async function ask(model, request) {
  const deltas = [];
  const onDelta = (kind, text) => kind === "text" && deltas.push(text);
  const reply = await model.generate({
    system: "",
    tools: [],
    signal: new AbortController().signal,
    onDelta,
    ...request,
  });
  return { ...reply, deltas };
}

describe.each(TARGETS)("$name", (target) => {
  function open(context, options = {}) {
    if (target.missing) context.skip(target.missing);
    const model = target.open(options);
    onTestFinished(() => model.close?.());
    return model;
  }

  async function expectRoundTrip(model, first) {
    const { calls } = first.message;
    expect(calls[0].name).toBe("get_weather");
    expect(JSON.parse(calls[0].arguments)).toMatchObject({ city: expect.any(String) });
    const content = "17 degrees, light rain";
    const results = calls.map((call) => ({ role: "tool", callId: call.id, name: call.name, content, isError: false }));
    const second = await ask(model, { ...WEATHER, messages: [...WEATHER.messages, first.message, ...results] });
    console.log(JSON.stringify([first, second].map(({ message, usage }) => ({ message, usage }))));
    expect(second.usage.input).toBeGreaterThan(first.usage.input + 10);
  }

  test("text streams until the output cap, with the real counts", SLOW, async (context) => {
    const reply = await ask(open(context, { maxOutputTokens: 12 }), { messages: STORY });
    expect(reply.deltas.length).toBeGreaterThan(1);
    expect(reply.deltas.join("")).toBe(reply.message.text);
    expect(reply).toMatchObject({ truncated: true, usage: { output: 12 } });
    expect(reply.usage.input).toBeGreaterThan(8);
    expect(reply.usage.estimated).toBeUndefined();
  });

  test("Chinese arrives in whole characters", SLOW, async (context) => {
    const messages = [user("请重复这句话：今天北京的天气很好。")];
    const { message } = await ask(open(context, { maxOutputTokens: 24 }), { messages });
    expect(message.text).toMatch(/\p{Script=Han}/u);
    // The cap may fall inside the last character.
    expect(message.text.replace(/\uFFFD+$/, "")).not.toContain("\uFFFD");
  });

  test("a call that the model chooses to make is parsed, and its result is accepted", SLOW, async (context) => {
    const model = open(context, { maxOutputTokens: 64 });
    const first = await ask(model, WEATHER);
    if (first.message.calls.length === 0) context.skip(`the model made no call: ${JSON.stringify(first.message.text)}`);
    await expectRoundTrip(model, first);
  });

  if (target.name === "over HTTP") {
    test("a call that tool_choice forces is parsed, and its result is accepted", SLOW, async (context) => {
      const forced = open(context, { maxOutputTokens: 64, extraBody: { tool_choice: "required" } });
      const first = await ask(forced, WEATHER);
      if (first.message.calls.length === 0) context.skip(`no call was forced: ${JSON.stringify(first.message.text)}`);
      await expectRoundTrip(open(context, { maxOutputTokens: 32 }), first);
    });
  }

  test("a prompt beyond the window is a context_overflow", SLOW, async (context) => {
    const messages = [user("one two ".repeat(WINDOW)), { role: "assistant", text: "Yes?", calls: [] }, user("Hi")];
    const outcome = await ask(open(context, { maxOutputTokens: 4 }), { messages }).catch((error) => error);
    if (target.name === "over HTTP" && outcome.usage?.input <= WINDOW) {
      context.skip(`the server dropped messages without an error, and read ${outcome.usage.input} tokens`);
    }
    expect(outcome).toMatchObject({ code: "context_overflow" });
  });

  test("an abort ends the stream, and the next request is served", SLOW, async (context) => {
    const model = open(context, { maxOutputTokens: 16 });
    const stop = new AbortController();
    let pieces = 0;
    const onDelta = (kind) => kind === "text" && ++pieces === 2 && stop.abort();
    await expect(ask(model, { messages: STORY, signal: stop.signal, onDelta })).rejects.toThrow();
    expect((await ask(model, { messages: STORY })).message.text).not.toBe("");
    expect(pieces).toBeLessThan(8);
  });
});
