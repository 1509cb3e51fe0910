import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ThinkTags } from "../../src/models/think-tags.js";
import { chunk, DONE } from "../support/model-server.js";
import { cutAt, event, readPieces, stream } from "./support.js";

const part = (index, id, name, text) => ({ index, id, function: { name, arguments: text } });
const _ = undefined;

function callsOf(fragments) {
  const { message } = readPieces([stream(fragments.map((one) => ({ tool_calls: [one] })))], ["add", "now", "get_time"]);
  expect(new Set(message.calls.map(({ id }) => id).filter(Boolean)).size).toBe(message.calls.length);
  return message.calls.map((call) => call.name + call.arguments).join(" ");
}

describe("call fragments", () => {
  const A = '{"a":1}';
  const B = '{"a":2}';
  const one = `add${A}`;
  const two = `add${A} add${B}`;
  test.each([
    [
      "interleaved by index",
      [part(0, "x", "add", '{"a"'), part(1, "y", "add", '{"a"'), part(0, _, _, ":1}"), part(1, _, _, ":2}")],
      two,
    ],
    [
      "interleaved by id alone",
      [part(0, "x", "add", '{"a"'), part(0, "y", "add", '{"a"'), part(0, "x", _, ":1}"), part(0, "y", _, ":2}")],
      two,
    ],
    ["out of order", [part(1, "y", "add", B), part(0, "x", "add", A)], two],
    [
      "the name in every fragment",
      [part(0, "x", "add", ""), part(0, "x", "add", '{"a":'), part(0, "x", "add", `${B}}`), part(0, "x", "add", "")],
      `add{"a":${B}}`,
    ],
    ["the name in pieces", [part(0, "x", "get_", ""), part(0, _, "time", ""), part(0, _, _, A)], `get_time${A}`],
    ["the name after the arguments", [part(0, "x", _, A), part(0, _, "add", "")], one],
    ["no ids", [part(0, _, "add", A), part(1, _, "add", A)], `${one} ${one}`],
    ["no ids and no indexes", [part(_, _, "add", A), part(_, "", "add", B)], two],
    ["one id and one index", [part(0, "x", "add", A), part(0, "x", "add", B)], two],
    [
      "one id and one index, streamed",
      [part(0, "x", "add", ""), part(0, _, _, A), part(0, "x", "add", ""), part(0, _, _, B)],
      two,
    ],
    ["a call without arguments, then another", [part(0, _, "now", ""), part(0, _, "add", A)], `now{} ${one}`],
    ["an id for every fragment", [part(0, "x", "add", '{"a"'), part(0, "y", _, ":1}")], one],
    ["an index on the first fragment only", [part(3, "x", "add", '{"a"'), part(_, _, _, ":1}")], one],
    ["an index on later fragments only", [part(_, "x", "add", '{"a"'), part(0, _, _, ":1}")], one],
    [
      "the whole call again at the end",
      [part(0, "x", "add", '{"a"'), part(0, _, _, ":1}"), part(0, "x", "add", A)],
      one,
    ],
    ["a placeholder before the arguments", [part(0, "x", "add", {}), part(0, _, _, '{"a"'), part(0, _, _, ":1}")], one],
    ["braces inside a string", [part(0, "x", "add", '{"s":"\\"}'), part(0, "x", "add", '{"}')], 'add{"s":"\\"}{"}'],
    ["an empty fragment at a new index", [part(0, "x", "add", A), part(1, "", "", "")], one],
    [
      "null and blank arguments",
      [part(0, "x", "now", null), part(1, "y", "now", " "), part(2, "z", "now", "null")],
      "now{} now{} now{}",
    ],
    ["arguments encoded three times", [part(0, "x", "add", JSON.stringify(JSON.stringify(A)))], one],
    ["cut-off arguments stay as written", [part(0, "x", "add", '{"a":10')], 'add{"a":10'],
    ["cut-off double-encoded arguments stay as written", [part(0, "x", "add", '"{\\"a\\":10')], 'add"{\\"a\\":10'],
  ])("%s", (_name, fragments, wanted) => {
    expect(callsOf(fragments)).toBe(wanted);
  });

  test("arguments survive any fragmenting, whether or not ids and names are repeated", () => {
    const calls = fc.array(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })), { minLength: 1, maxLength: 3 });
    const indexing = fc.constantFrom(
      (i) => i,
      () => 0,
      () => undefined,
    );
    fc.assert(
      fc.property(calls, fc.array(fc.nat()), indexing, fc.boolean(), (inputs, cuts, indexOf, repeat) => {
        const texts = inputs.map((input) => JSON.stringify(input));
        const fragments = texts.flatMap((text, i) =>
          cutAt(text, cuts).map((piece, n) =>
            repeat || !n ? part(indexOf(i), `c${i}`, "add", piece) : part(indexOf(i), "", null, piece),
          ),
        );
        expect(callsOf(fragments)).toBe(texts.map((text) => `add${text}`).join(" "));
      }),
      { seed: 2, numRuns: 300 },
    );
  });

  test("more than 1,000 calls are refused", () => {
    const calls = Array.from({ length: 1001 }, (_item, i) => part(i, `c${i}`, "add", A));
    expect(readPieces([stream([{ tool_calls: calls }])])).toEqual({ error: "fatal" });
  });
});

describe("endings", () => {
  const hi = chunk({ content: "Hi" });
  test.each([
    ["[DONE] without a finish reason", hi + DONE, "retryable"],
    ["an empty finish reason", chunk({ content: "Hi" }, ""), "retryable"],
    ["nothing at all", "", "retryable"],
    ["comments alone", ": ping\n\n", "retryable"],
    ["a broken event in the middle", `${hi}data: {"choi\n\n${stream([])}`, "retryable"],
    ["cut-off JSON", '{"choices":[{"message":{"content":"H', "retryable"],
    ["finish reason error", hi + stream([], "error"), "retryable"],
    ["DeepSeek out of capacity", hi + stream([], "insufficient_system_resource"), "retryable"],
    ["a content filter", hi + stream([], "content_filter"), "fatal"],
    ["an error chunk with a 502", hi + event({ error: { code: 502, message: "x" }, choices: [] }), "retryable"],
    [
      "an error chunk with a 400",
      hi + event({ error: { code: 400, message: "x" }, choices: [{ finish_reason: "error" }] }),
      "fatal",
    ],
    ["an error inside the choice", hi + event({ choices: [{ error: { code: 402, message: "x" } }] }), "fatal"],
    ["Ark's filter in mid-stream", hi + event({ error: { code: "OutputTextSensitiveContentDetected" } }), "fatal"],
    ["an error in an array", hi + event([{ error: { code: 403, message: "x" } }]), "fatal"],
    ["an error event", `${hi}event: error\ndata: {"type":"invalid_request_error","message":"x"}\n\n`, "fatal"],
    [
      "an overloaded event",
      `${hi}event: error\ndata: {"error":{"type":"overloaded_error"}}\n\n${stream([])}`,
      "retryable",
    ],
    ["an error field", 'error: {"code":500,"type":"exceed_context_size_error"}\n\n', "context_overflow"],
    ["a bare line of JSON", `${hi}{"error":{"code":"insufficient_quota"}}\n`, "fatal"],
    ["an error document under a 200", '{"error":{"code":"context_length_exceeded"}}', "context_overflow"],
    ["another API's JSON", '{"status":"ok"}', "fatal"],
    ["a web page", "<!doctype html><title>Log in</title>", "fatal"],
  ])("%s", (_name, body, error) => {
    expect(readPieces([body])).toEqual({ error });
  });

  test.each([
    [
      "Azure's filter chunks",
      event({ choices: [], prompt_filter_results: [] }) + hi + event({ choices: [{ index: 0 }] }) + stream([]),
    ],
    ["heartbeats as data", `data: ping\n\ndata:\n\nevent: ping\ndata: {}\n\n${hi}${stream([])}`],
    ["no blank lines", (hi + stream([])).replaceAll("\n\n", "\n")],
    ["a cut after the finish reason", `${hi}${chunk({}, "stop")}data: {"usa`],
    ["events after [DONE]", hi + stream([]) + hi],
    ["a second choice", hi + event({ choices: [{ index: 1, delta: { content: "No" } }] }) + stream([])],
    [
      "content in parts",
      stream([
        {
          content: [
            { type: "thinking", thinking: [{ text: "Hm" }] },
            { type: "text", text: "Hi" },
          ],
        },
      ]),
    ],
    ["a whole message after the deltas", hi + event({ choices: [{ message: { content: "Hi" } }] }) + stream([])],
    ["a whole message with an empty delta", JSON.stringify({ choices: [{ delta: {}, message: { content: "Hi" } }] })],
    ["a refusal", stream([{ refusal: "Hi" }])],
    [
      "one JSON completion after blank lines",
      `\n\n${JSON.stringify({ choices: [{ message: { content: "<think>a</think>Hi" } }] })}`,
    ],
  ])("%s do no harm", (_name, body) => {
    expect(readPieces([body]).message.text).toBe("Hi");
  });

  test("a later stop does not hide that the cap was reached", () => {
    expect(readPieces([chunk({ content: "Hi" }, "length") + stream([])]).truncated).toBe(true);
  });

  test.each([
    ["event", ["data: ", ...Array(17).fill("x".repeat(1e6))]],
    ["document", ["{", ...Array(17).fill("x".repeat(1e6))]],
    ["sum of events", Array(17).fill(chunk({ content: "x".repeat(1e6) }))],
  ])("an oversized %s is refused", (_name, pieces) => {
    expect(readPieces(pieces)).toEqual({ error: "fatal" });
  });
});

test.each([
  [
    { prompt_tokens_details: { cached_tokens: 4 }, completion_tokens_details: { reasoning_tokens: 3 } },
    { cached: 4, reasoning: 3 },
  ],
  [{ prompt_tokens_details: { cached_tokens: 0 }, completion_tokens_details: null }, {}],
  [{ prompt_cache_hit_tokens: 8 }, { cached: 8 }],
  [{ total_tokens: 40 }, { output: 30, reasoning: 25 }],
])("usage %j", (extra, wanted) => {
  const usage = { prompt_tokens: 10, completion_tokens: 5, ...extra };
  const body = event({ usage }) + chunk({}, "stop") + event({ usage: { prompt_tokens: 0, completion_tokens: 0 } });
  expect(readPieces([body]).usage).toEqual({ input: 10, output: 5, ...wanted });
});

test("chunks that look alike are read as if each were parsed in full", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("a", '"content":"a"', '","reasoning":"', "\\"));
  const shape = fc.constantFrom(
    (a) => ({ delta: { content: a } }),
    (a) => ({ delta: { content: null, reasoning_content: a } }),
    (a, b) => ({ delta: { content: a, reasoning: b } }),
    (a) => ({ delta: { reasoning_content: a, reasoning: a } }),
    (a, b) => ({ logprobs: { content: b }, delta: { content: a } }),
    (a, b) => ({ logprobs: { content: b }, delta: { content: "a" }, note: a }),
  );
  const runs = fc.array(fc.tuple(shape, fc.array(fc.tuple(text, text), { maxLength: 5 })));
  fc.assert(
    fc.property(runs, (groups) => {
      const choices = groups.flatMap(([make, texts]) => texts.map(([a, b]) => make(a, b)));
      const body = (idOf) =>
        choices.map((choice, i) => event({ id: idOf(i), choices: [choice] })).join("") + stream([]);
      expect(readPieces([body(() => "same")])).toEqual(readPieces([body((i) => i)]));
    }),
    { seed: 3, numRuns: 500 },
  );
});

test("text that arrives together is joined, and none waits for a later read or is lost to an error", () => {
  const words = (...texts) => texts.map((content) => event({ choices: [{ delta: { content } }] })).join("");
  const pieces = [];
  const reads = [words("a", "b", "c"), words("d"), `${words("e", "f")}event: error\ndata: Overloaded\n\n`];
  expect(readPieces(reads, [], (text) => pieces.push(text))).toMatchObject({ error: expect.anything() });
  expect(pieces).toEqual(["a", "bc", "d", "ef"]);
});

describe("think tags", () => {
  function split(pieces) {
    const parts = { text: "", reasoning: "" };
    const tags = new ThinkTags((kind, text) => (parts[kind] += text));
    for (const piece of pieces) tags.feed(piece);
    tags.end();
    return parts;
  }

  test.each([
    ["<think>\n\n</think>\n\nHi", "", "Hi"],
    ["\n<think>\na < b\n</think>\nHi </think>", "a < b", "Hi </think>"],
    ["<thought>a</thought>Hi", "a", "Hi"],
    ["<think>never closed </thi", "never closed </thi", ""],
    ["Write <think>a</think>.", "", "Write <think>a</think>."],
    [" <th", "", " <th"],
    ["<table>", "", "<table>"],
  ])("%j", (content, reasoning, text) => {
    expect(split([content])).toEqual({ reasoning, text });
  });

  test("any cutting gives what one match on the whole text gives", () => {
    const words = fc.array(fc.constantFrom("<think>", "</think>", "</thi", "<", "<th", ">", " ", "\n", "想", "a"));
    fc.assert(
      fc.property(fc.constantFrom("", "<think>"), words, fc.array(fc.nat()), (opening, list, cuts) => {
        const content = opening + list.join("");
        const match = /^\s*<think>\s*(.*?)\s*(?:<\/think>\s*(.*))?$/s.exec(content);
        const wanted = match ? { reasoning: match[1], text: match[2] ?? "" } : { reasoning: "", text: content };
        expect(split(cutAt(content, cuts))).toEqual(wanted);
      }),
      { seed: 4, numRuns: 2000 },
    );
  });
});

test("a 64-bit id keeps its digits where a server sends the arguments as an object", () => {
  const call = '{"id":"1","function":{"name":"add","arguments":{"id":9007199254740993}}}';
  const { message } = readPieces([`{"choices":[{"message":{"tool_calls":[${call}]}}]}`]);
  expect(message.calls[0].arguments).toBe('{"id":9007199254740993}');
});
