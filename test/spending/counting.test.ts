import { agentTool, defineAgent } from "tsmanus";
import { crashTest, memoryStore, scriptedModel } from "tsmanus/testing";
import { expect, it } from "vitest";
import { estimateText } from "../../src/context/tokens.js";
import { ALL_TIME } from "../../src/core/ledger.js";
import { call, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ANN, answer, ending, PRICES, spender, usage } from "./support.js";

const look = tool("look", () => "seen");
const tokensOf = ({ input, output }) => input + output;

it("a tree's replies count once, whichever write is interrupted or sent twice", async () => {
  const { cases } = await crashTest(() => {
    const first = (name) => (request) =>
      request.messages.length === 1 ? { ...call(name, { task: "Look." }), usage } : answer;
    const child = defineAgent({ name: "child", model: scriptedModel(first("look")), tools: [look] });
    const store = memoryStore();
    return {
      agents: [defineAgent({ name: "a", model: scriptedModel(first("child")), tools: [agentTool(child)] })],
      budgets: [{ scope: "user", period: "day", tokens: 400 }],
      store,
      identity: ANN,
      input: "Go",
      async check({ status }) {
        const sums = await store.ledger!.sum({ tenant: ANN.tenant, ...ALL_TIME, by: ["agent"] });
        expect([status, ...sums.map((sum) => `${sum.agent} ${tokensOf(sum)}`)]).toEqual([
          "completed",
          "a 200",
          "child 200",
        ]);
      },
    };
  });
  expect(cases).toBeGreaterThan(20);
});

it("an attempt that broke off counts, at the model's prices", async () => {
  const breaks = ({ onDelta }) => {
    onDelta("text", "A long beginning. ".repeat(20));
    return new Error("cut");
  };
  const { ann } = spender({ agent: { fallback: { models: [scriptedModel([answer], { prices: PRICES })] } } }, [breaks]);
  const spent = tokensOf((await ann.run("a", "Go")).usage);
  const { total } = await ann.usage();
  expect([spent > 150, tokensOf(total), total.cost, total.estimated]).toEqual([true, spent, spent / 1_000, true]);
});

it.for(["cancelled", "failed"])(
  "the unfinished reply of a run that is %s counts once, with its cost",
  async (status) => {
    const streams = ({ onDelta }) => {
      onDelta("text", "A long beginning. ".repeat(20));
      return status === "failed" ? new Error("cut") : never();
    };
    const { ann, model } = spender({}, [{ ...call("look"), usage }, streams, answer], [look]);
    const run = await ann.start("a", "Go");
    await until(() => expect(model.requests).toHaveLength(2));
    if (status === "cancelled") await run.cancel();
    let result = await run.result();
    expect(result.status).toBe(status);
    if (status === "failed") result = await (await ann.resume(run.id)).result();
    const [spent, { rows }] = [tokensOf(result.usage), await ann.usage({ by: "model" })];
    expect(spent).toBeGreaterThan(status === "failed" ? 250 : 150);
    expect(rows).toMatchObject([
      { model: "scripted", input: result.usage.input, output: result.usage.output, cost: spent / 1_000 },
    ]);
  },
);

it("a parent that is cancelled does not count its child again", async () => {
  const child = defineAgent({
    name: "child",
    model: scriptedModel([{ ...call("look"), usage }, never]),
    tools: [look],
  });
  const { ann } = spender({}, [{ ...call("child", { task: "Look." }), usage }], [agentTool(child)]);
  const run = await ann.start("a", "Go");
  await until(() => expect((child.model as any).requests).toHaveLength(2));
  await run.cancel();
  expect([tokensOf((await run.result()).usage), tokensOf((await ann.usage()).total)]).toEqual([200, 200]);
});

it("a summary counts for the model that wrote it", async () => {
  const lightModel = scriptedModel([{ text: "They looked.", usage: { input: 7, output: 3 } }], { id: "light" });
  const agent = {
    lightModel,
    route: () => ({ to: "strong", reason: "Always." }),
    compaction: { summariseAfterSteps: 1 },
  };
  const script = [{ ...call("look", { n: 1 }), usage }, { ...call("look", { n: 2 }), usage }, answer];
  const { ann } = spender({ agent }, script, [look]);
  await ending(ann);
  expect((await ann.usage({ by: "model" })).rows).toEqual([
    { model: "light", input: 7, output: 3 },
    { model: "scripted", input: 180, output: 120, cost: 0.3 },
  ]);
});

it("a model's senseless counts spoil no sum", async () => {
  const { ann } = spender({}, [answer, { text: "Done.", usage: { input: Number.NaN, output: -500 } }]);
  for (const _ of [1, 2]) await ending(ann);
  expect((await ann.usage()).total).toEqual({ ...usage, cost: 0.1 });
});

it.each(["its own", "another"])("a reply that %s process cancels counts once", async (which) => {
  const [store, begun] = [memoryStore(), deferred()];
  function generate({ onDelta }) {
    onDelta("text", "A long answer. ".repeat(100));
    begun.resolve();
    return never();
  }
  const { runtime, another } = setUp([], [], { store, agent: { model: { id: "m", generate } } });
  const run = await runtime.start("a", "Go");
  await begun.promise;
  await (await (which === "another" ? another() : runtime).open(run.id)).cancel();
  await run.result();
  await until(async () => expect((await runtime.usage()).total.output).toBeGreaterThan(250));
  expect((await runtime.usage({ by: "model" })).rows).toEqual([
    {
      model: "m",
      input: expect.any(Number),
      output: Math.ceil(estimateText("A long answer. ".repeat(100))),
      estimated: true,
    },
  ]);
});
