import fc from "fast-check";
import { expect, test } from "vitest";
import { chunk } from "../support/model-server.js";
import { collect, setUp } from "../support/runtime.js";
import { cutAt, readPieces, served, stream } from "./support.js";

const read = (content, cuts, last = {}) =>
  readPieces([...cutAt(content, cuts).map((piece) => chunk({ content: piece })), stream([last])]);

test.each([
  ["Six sevens.\n</think>\n\nIt is 42.", "Six sevens.", "It is 42."],
  ["先算一下。</think>答案是 42。", "先算一下。", "答案是 42。"],
  ["so 42</think>\nIt is </think> 42.", "so 42", "It is </think> 42."],
  ["</think>\n\nHi", undefined, "Hi"],
])("the text before the tag of %j is reasoning, however it is cut", (content, reasoning, text) => {
  const splits = (cuts) => {
    const { message } = read(content, cuts);
    expect([message.reasoning, message.text]).toEqual([reasoning, text]);
  };
  fc.assert(fc.property(fc.array(fc.nat()), splits), { seed: 1 });
});

test.each([
  "Cut the reply at `</think>`.",
  "The tag </think> ends the reasoning.",
  "模型用</think>结束思考。",
  "Like this:\n```\nidea\n</think>\nanswer\n```",
  "It writes\n<think>\nidea\n</think>\nand goes on.",
  '{"sample": "Done.</think>Hi"}',
  "The tag is:\n</think>",
])("the answer %j stays whole", (content) => {
  const staysWhole = (cuts) => {
    const { message, deltas } = read(content, cuts);
    expect([message.text, deltas.text]).toEqual([content, content]);
  };
  fc.assert(fc.property(fc.array(fc.nat()), staysWhole), { seed: 2 });
});

test("reasoning may end in a call", () => {
  const { message } = read("I will add.\n</think>\n", [], { tool_calls: [{ id: "1", function: { name: "add" } }] });
  expect(message).toMatchObject({ reasoning: "I will add.", text: "", calls: [{ name: "add" }] });
});

test("a model that is known for it never streams its reasoning as text", async () => {
  const { ask } = await served(
    async (_request, response) => {
      const [first, ...rest] = stream([{ content: "Hm.\n" }, { content: "</think>Hi" }]).split(/(?<=\n\n)/);
      response.writeHead(200).write(first);
      await heard;
      response.end(rest.join(""));
    },
    { model: "DeepSeek-R1-Distill" },
  );
  const deltas = { text: "", reasoning: "", other: "" };
  let hear;
  const heard = new Promise((done) => (hear = done));
  await ask({
    onDelta: (kind, text) => {
      deltas[kind] += text;
      hear();
    },
  });
  expect(deltas).toMatchObject({ text: "Hi", reasoning: "Hm." });
});

test("viewers are told once to drop such reasoning, and after that it is held back", async () => {
  let heard;
  const { model } = await served(async (_request, response) => {
    const [first, ...rest] = stream([{ content: "Hm.\n" }, { content: "</think>Hi" }]).split(/(?<=\n\n)/);
    await new Promise((done) => {
      heard = done;
      response.writeHead(200).write(first);
    });
    response.end(rest.join(""));
  });
  const onDelta = (call) => (kind, text) => heard(call.onDelta(kind, text));
  const extensions = [{ name: "hear", wrapModel: (call, next) => next({ ...call, onDelta: onDelta(call) }) }];
  const { runtime } = setUp([], [], { agent: { model }, extensions });
  async function live() {
    const events = await collect((await runtime.start("a", "Go.")).events());
    return events.filter(({ cursor }) => !cursor).map(({ type, text }) => (text ? `${type} ${text.trim()}` : type));
  }
  expect((await live()).slice(-3)).toEqual(["model.retrying", "reasoning.delta Hm.", "text.delta Hi"]);
  expect(await live()).toEqual(["reasoning.delta Hm.", "text.delta Hi"]);
});
