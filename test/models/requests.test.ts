import fc from "fast-check";
import { deepseek, gemini, openai, openaiCompatible, openrouter } from "tsmanus/models";
import { describe, expect, test } from "vitest";
import { RequestEncoder } from "../../src/models/openai/request.js";
import { ToolNames } from "../../src/models/tool-names.js";
import { modelServer } from "../support/model-server.js";
import { IMAGE, PIXEL } from "./claude-server.js";
import { call, historyAfter, KEY, request, result, said, served, stream, tool, user } from "./support.js";

const encoder = () => new RequestEncoder({ provider: "here", model: "sample" }, {});
const textOf = (encoded) => Buffer.concat(encoded.body).toString();
const sent = (messages) => JSON.parse(textOf(encoder().encode(request({ messages })))).messages;

test("a request holds the settings, tools and history", async () => {
  const extraBody = { thinking: { type: "disabled" }, tool_choice: "auto" };
  const { server, ask } = await served(() => "Hi", {
    temperature: 0,
    maxOutputTokens: 99,
    extraBody,
    headers: { "X-Team": "a" },
  });
  const messages = [user([{ type: "text", text: "你好" }]), said("", [call("c1")]), result("c1", "")];
  await ask({ system: "Be brief.", tools: [tool("add")], messages });
  await ask();

  expect(server.requests[0].headers).toMatchObject({
    authorization: `Bearer ${KEY}`,
    "x-team": "a",
    host: `127.0.0.1:${server.port}`,
  });
  expect(server.requests[0].body).toEqual({
    model: "sample",
    stream: true,
    stream_options: { include_usage: true },
    temperature: 0,
    max_tokens: 99,
    ...extraBody,
    tools: [{ type: "function", function: tool("add") }],
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", content: "你好" },
      {
        role: "assistant",
        content: null,
        tool_calls: [{ id: "c1", type: "function", function: { name: "add", arguments: "{}" } }],
      },
      { role: "tool", tool_call_id: "c1", content: "" },
    ],
  });
  expect(server.requests[1].body.messages).toEqual([{ role: "user", content: "Go." }]);
  expect(Object.keys(server.requests[1].body).filter((key) => key.startsWith("tool"))).toEqual([]);
});

test("stream: false asks for one piece, and still reports the text as a delta", async () => {
  const calls = [
    { name: "add", id: "x" },
    { name: "add", id: "x" },
  ];
  const { server, model, ask } = await served(() => ({ text: "Hi", calls }), { stream: false });
  const deltas = [];
  const reply = await ask({ onDelta: (kind, text) => kind === "text" && deltas.push(text) });
  expect(server.requests[0].body).toEqual({ model: "sample", stream: false, messages: expect.anything() });
  expect([deltas, reply.message.calls.length, reply.usage]).toEqual([["Hi"], 2, { input: 10, output: 5 }]);
  expect(model.idleMs).toBe(600_000);
});

describe("the history", () => {
  test.each(['{"a":1', "[1]", '"x"', "", "{a: 1}"])("replays the arguments %j as an object", (text) => {
    const [{ tool_calls }] = sent([said("", [call("c", "add", text)])]);
    expect(JSON.parse(tool_calls[0].function.arguments)).toEqual(text ? { invalid_json: text } : {});
  });

  test("gives recurring and foreign ids new ones, and pairs the results", () => {
    const turns = [
      ["c", "call00003"],
      ["c", "functions.add:0"],
      ["x".repeat(41), "call00004"],
    ];
    const messages = sent(
      turns.flatMap((ids) => [
        said(
          "",
          ids.map((id) => call(id)),
        ),
        ...ids.map((id) => result(id)),
      ]),
    );
    const ids = messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id);
    expect(ids[0]).toBe("c");
    expect(new Set(ids.filter((id) => /^\w{1,40}$/.test(id))).size).toBe(6);
    expect(messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(ids);
  });

  test("has no empty assistant message and no half of a surrogate pair", () => {
    expect(sent([said(""), user("🌦🌦".slice(0, 3))]).map(({ content }) => content)).toEqual(["(no reply)", "🌦\uFFFD"]);
  });

  test("has the images of a turn's results in one user message after the last of them", () => {
    const shot = (id) => ({ ...result(id), images: [IMAGE] });
    const image = { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL}` } };
    const heading = (n) => ({ type: "text", text: `Images in the result of call ${n} (add):` });
    const turn = said("", [call("a"), call("b"), call("c")]);
    const messages = sent([user([IMAGE]), turn, shot("a"), shot("b"), result("c"), said("", [call("d")]), result("d")]);
    expect(messages.map(({ content }) => content)).toEqual([
      [image],
      null,
      "ok",
      "ok",
      "ok",
      [heading(1), image, heading(2), image],
      null,
      "ok",
    ]);
  });

  test("is serialised once, however many steps follow", () => {
    const shared = encoder();
    const tools = [tool("add")];
    const messages = [];
    let reads = 0;
    for (let step = 0; step < 200; step++) {
      messages.push(Object.defineProperty({ role: "user" }, "content", { get: () => `step ${++reads}` }));
      shared.encode(request({ messages: [...messages], tools }));
    }
    expect(reads).toBe(200);
  });

  test("is the same from the cache as from scratch, after any edits, and earlier bodies never change", () => {
    const turn = fc.tuple(
      fc.constantFrom("c", "d"),
      fc.constantFrom("a.b", "a_b", "add"),
      fc.string({ size: "medium" }),
    );
    const toolsets = [[], [tool("a.b")], [tool("a.b"), tool("a_b")]];
    const step = fc.record({
      from: fc.nat(),
      keep: fc.option(fc.nat(12), { freq: 2 }),
      replace: fc.option(fc.nat(12), { freq: 2 }),
      turns: fc.array(turn, { maxLength: 2 }),
      tools: fc.constantFrom(...toolsets),
      system: fc.constantFrom("", "A", "乙"),
    });
    fc.assert(
      fc.property(fc.array(step, { maxLength: 15 }), (steps) => {
        const shared = encoder();
        const histories = [[user("Go.")]];
        const pairs = steps.map(({ from, keep, replace, turns, tools, system }) => {
          const messages = histories[from % histories.length].slice(0, keep ?? undefined);
          if (replace !== null && messages[replace]) messages[replace] = { ...messages[replace], content: "cut" };
          messages.push(
            ...turns.flatMap(([id, name, text]) => [
              said(text, [call(id, name), call("e")]),
              { ...result(id, text.repeat(30)), images: id === "c" ? [IMAGE] : undefined },
              result("e"),
            ]),
          );
          histories.push(messages);
          return [shared, encoder()].map((each) => each.encode(request({ messages, tools, system })));
        });
        for (const [cached, fresh] of pairs) expect(JSON.parse(textOf(cached))).toEqual(JSON.parse(textOf(fresh)));
      }),
      { seed: 5, numRuns: 500 },
    );
  });
});

describe("tool names", () => {
  test("are mapped both ways, in the history too, even once the tool is no longer offered", async () => {
    const names = ["uber.ride", "查天气", "查航班", "x".repeat(70), "a.b", "a_b"];
    let offered = [];
    const { server, ask } = await served(({ body }) => {
      offered = body.tools?.map((each) => each.function.name) ?? offered;
      return { calls: offered.map((name) => ({ name })) };
    });
    const tools = names.map(tool);
    const { message } = await ask({ tools });
    expect(message.calls.map(({ name }) => name)).toEqual(names);
    expect(offered[0]).toBe("uber_ride");

    await ask({ tools, messages: historyAfter(message) });
    expect(server.requests[1].body.messages[1].tool_calls.map((each) => each.function.name)).toEqual(offered);
    const later = await ask({ messages: historyAfter(message) });
    expect(later.message.calls.slice(0, 4).map(({ name }) => name)).toEqual(names.slice(0, 4));
  });

  test("map one to one onto accepted names, in any order", () => {
    const name = fc.oneof(
      fc.string({ unit: fc.constantFrom(..."a._-1 天"), maxLength: 4 }),
      fc.string({ unit: "binary", maxLength: 80, size: "max" }),
    );
    fc.assert(
      fc.property(fc.uniqueArray(name, { maxLength: 30 }), (some) => {
        // A tool that is really called what another's name was mapped to is the hardest clash.
        const first = new ToolNames(some);
        const all = [...new Set([...some, ...some.slice(0, 3).map((each) => first.toWire(each))])];
        const names = new ToolNames(all);
        const reversed = new ToolNames(all.toReversed());
        for (const each of all) {
          expect(names.toWire(each)).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
          expect(names.toOurs(names.toWire(each))).toBe(each);
          expect(reversed.toWire(each)).toBe(names.toWire(each));
        }
      }),
      { seed: 6, numRuns: 300 },
    );
  });
});

describe("provider fields", () => {
  const signature = { google: { thought_signature: "SIG" } };
  const opener = { id: "functions.add:0", function: { name: "add", arguments: "{}" } };

  async function replayer(deltas) {
    const server = await modelServer(({ index }, response) => (index ? "Hi" : response.end(stream(deltas))));
    async function replay(model, message) {
      await model.generate(request({ messages: historyAfter(message) }));
      return server.requests.at(-1).body.messages[1];
    }
    return { replay, options: { baseURL: server.baseURL, apiKey: KEY } };
  }

  test("go back to their own provider only, and sealed ones to their own model only", async () => {
    const { replay, options } = await replayer([
      { reasoning_content: "Because.", encrypted_content: "SEA" },
      { encrypted_content: "LED", tool_calls: [{ ...opener, extra_content: signature }] },
    ]);
    const { message } = await openaiCompatible({ ...options, model: "a" }).generate(request());
    expect(JSON.stringify(message).match(/Because/g)).toHaveLength(1);

    expect(await replay(openaiCompatible({ ...options, model: "a" }), message)).toMatchObject({
      reasoning_content: "Because.",
      encrypted_content: "SEALED",
      tool_calls: [{ id: opener.id, extra_content: signature }],
    });
    const sibling = await replay(openaiCompatible({ ...options, model: "b" }), message);
    expect(sibling.reasoning_content).toBe("Because.");
    expect(JSON.stringify(sibling)).not.toMatch(/SEALED|SIG/);

    const elsewhere = await served(() => "Hi", { model: "a" });
    await elsewhere.ask({ messages: historyAfter(message) });
    const foreign = [elsewhere.server.requests[0].body];
    for (const preset of [openai, deepseek, gemini]) foreign.push(await replay(preset("a", options), message));
    expect(JSON.stringify(foreign)).not.toMatch(/Because|SEALED|SIG|functions\.add/);
    expect(foreign[2].reasoning_content).toBe("");
    expect(foreign[3].tool_calls[0].extra_content.google.thought_signature).toBe("skip_thought_signature_validator");
  });

  test.each([
    ["after the call", [{ tool_calls: [opener] }, { tool_calls: [{ extra_content: signature }] }]],
    ["before the call", [{ tool_calls: [{ extra_content: signature }] }, { tool_calls: [opener] }]],
    ["beside the calls", [{ tool_calls: [opener] }, { extra_content: signature }]],
  ])("a signature that arrives %s returns on that call", async (_name, deltas) => {
    const { replay, options } = await replayer([...deltas, { tool_calls: [{ ...opener, id: "second" }] }]);
    const model = gemini("a", options);
    const { tool_calls } = await replay(model, (await model.generate(request())).message);
    expect(tool_calls.map((each) => each.extra_content)).toEqual([signature, undefined]);
  });

  test("reasoning details return as whole blocks, and their text is stored once", async () => {
    const block = { type: "reasoning.text", index: 0, format: "f" };
    const encrypted = { type: "reasoning.encrypted", index: 0, data: "BLOB" };
    const { replay, options } = await replayer([
      ...["Be", "cause."].map((text) => ({ reasoning: text, reasoning_details: [{ ...block, text }] })),
      { reasoning_details: [{ ...block, signature: "SIG" }, encrypted], tool_calls: [opener] },
    ]);
    const model = openrouter("a", options);
    const { message } = await model.generate(request());
    expect(JSON.stringify(message).match(/Because/g)).toHaveLength(1);
    expect(await replay(model, message)).toMatchObject({
      reasoning: "Because.",
      reasoning_details: [{ ...block, text: "Because.", signature: "SIG" }, encrypted],
    });
  });
});
