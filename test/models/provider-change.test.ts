import { defineAgent } from "tsmanus";
import { describe, expect, test } from "vitest";
import { collect, setUp, tool } from "../support/runtime.js";
import { ADAPTER_NAMES, ADAPTERS, firstTool } from "./adapters.js";
import { IMAGE, PIXEL, TALL_IMAGE } from "./claude-server.js";
import { historyAfter, request, said, user } from "./support.js";

const PAIRS = ADAPTER_NAMES.flatMap((from) => ADAPTER_NAMES.filter((to) => to !== from).map((to) => [from, to]));

/** Thinks, and calls twice with ids that recur and that Anthropic refuses; its third reply is an answer. */
const working = (name) => (asked) => {
  const calls = [0, 1].map((n) => ({
    name: firstTool(asked),
    id: `functions.look:${n}`,
    arguments: { name, n, at: asked.index },
  }));
  return { reasoning: `Private to ${name}.`, ...(asked.index < 2 ? { calls } : { text: `From ${name}.` }) };
};

test.each(PAIRS)("a session goes from %s to %s in the middle of its calls, and back", async (from, to) => {
  const [first, second] = [await ADAPTERS[from](working("first")), await ADAPTERS[to](working("second"))];
  const tools = [tool("page.look", ({ n }) => (n === 0 ? "" : `Page ${n}`)), tool("查天气", () => "")];
  const { runtime, another } = setUp([], tools, { agent: { model: first.model } });
  const on = ({ model }) => another({ agents: [defineAgent({ name: "a", instructions: "Be brief.", model, tools })] });

  const begun = await runtime.run("a", [{ type: "text", text: "Look." }, IMAGE], { limits: { maxSteps: 2 } });
  expect(begun).toMatchObject({ reason: "max_steps" });
  const resumed = await on(second).resume(begun.runId, { limits: { maxSteps: 20 } });
  expect(await resumed.result()).toMatchObject({ status: "completed", text: "From second." });
  for (const [side, text] of [
    [first, "From first."],
    [second, "From second."],
  ]) {
    expect(await on(side).run("a", "Again.", { sessionId: begun.sessionId })).toMatchObject({
      status: "completed",
      text,
    });
  }

  expect([...first.server.refusals, ...second.server.refusals]).toEqual([]);
  const [toFirst, toSecond] = [first, second].map(({ server }) => JSON.stringify(server.requests.at(-1).body));
  expect(toFirst).toContain("Private to first.");
  expect(toFirst).not.toContain("Private to second.");
  expect(toSecond).not.toContain("Private to first.");
  for (const body of [toFirst, toSecond])
    expect([body.match(/Page 1/g).length, body.includes(PIXEL)]).toEqual([4, true]);
});

test.each(ADAPTER_NAMES)("a run on %s that outgrows its window keeps the provider's rules", async (adapter) => {
  let steps = 0;
  const script = ({ body }) =>
    body.tools && ++steps < 14
      ? { reasoning: "Hm.", text: "On it. ".repeat(300), calls: [{ name: "read", arguments: { steps } }] }
      : { text: "Done." };
  const { server, model } = await ADAPTERS[adapter](script, { contextWindow: 8000, maxOutputTokens: 2100 });
  const { runtime } = setUp([], [tool("read", () => `page ${steps} `.repeat(300))], { agent: { model } });
  const run = await runtime.start("a", "Read it all.");
  expect((await collect(run.events())).map(({ type }) => type)).toContain("context.compacted");
  expect([(await run.result()).status, server.refusals]).toEqual(["completed", []]);
});

describe.each(["anthropic", "@ai-sdk/anthropic"])("%s", (adapter) => {
  const thinker = () => ADAPTERS[adapter](() => ({ reasoning: "Hm.", calls: [{ name: "add" }] }));
  const typesIn = ({ body }) => body.messages[1].content.map(({ type }) => type);

  test("finishes another model's loop of calls without thinking, and thinks again at the next question", async () => {
    const { server, model } = await thinker();
    const messages = historyAfter(said("", [{ id: "c", name: "add", arguments: "{}" }]));
    await model.generate(request({ messages }));
    await model.generate(request({ messages: [...messages, user("And now?")] }));
    expect(server.requests.map(({ body }) => body.thinking?.type)).toEqual([undefined, "enabled"]);
  });

  test("goes on after its signatures have become void, at the cost of one request", async () => {
    const { server, model } = await thinker();
    const messages = historyAfter((await model.generate(request({ system: "A" }))).message);
    for (const system of ["A", "B", "B"]) await model.generate(request({ system, messages }));
    const whole = ["thinking", "redacted_thinking", "tool_use"];
    expect(server.requests.slice(1).map(typesIn)).toEqual([whole, whole, ["tool_use"], ["tool_use"]]);
    expect(server.refusals).toEqual([expect.stringContaining("Invalid `signature`")]);
  });

  test("goes on after a screenshot that is too tall, and keeps the other images", async () => {
    const script = ({ body }) =>
      body.messages.length < 5
        ? { calls: [{ name: "shot", arguments: { tall: body.messages.length === 1 } }] }
        : { text: "Done." };
    const { server, model } = await ADAPTERS[adapter](script);
    const shot = tool("shot", ({ tall }) => (tall ? TALL_IMAGE : IMAGE));
    const { runtime } = setUp([], [shot], { agent: { model } });
    expect(await runtime.run("a", [IMAGE])).toMatchObject({ status: "completed" });
    const last = JSON.stringify(server.requests.at(-1).body);
    expect([last.split(PIXEL).length - 1, last.includes("provider refused it")]).toEqual([2, true]);
    expect(server.refusals).toEqual([expect.stringContaining("8000 pixels")]);
  });
});
