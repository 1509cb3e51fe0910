import { setTimeout as sleep } from "node:timers/promises";
import { TSManusError } from "tsmanus";
import { crashTest, fakeClock, scriptedModel } from "tsmanus/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { carryOver } from "../../src/agent/earlier-plan/similar-requests.js";
import { IMAGE } from "../models/claude-server.js";
import { skipAhead } from "../support/clock.js";
import { call, collect, setUp, tool } from "../support/runtime.js";
import { planOf, setUpTeam } from "../team/support.js";

const down = (status = 503) =>
  new TSManusError("model_error", `HTTP ${status}`, { retryable: status === 503, retryAfterMs: 0, status });
const repliesOf = async (run) => (await collect(run.events())).filter(({ type }) => type === "model.replied");

describe("routing", () => {
  const look = tool("look", ({ fail }, { refuse, callId }) => (fail ? refuse("no") : callId));
  async function routed(script, { input = "Hi", tools = [look], light = {}, ...agent }: any = {}) {
    const next = () => script.shift();
    const lightModel = scriptedModel(next, { id: "light", ...light });
    const { runtime } = setUp(next, tools, { agent: { lightModel, ...agent }, model: { id: "strong" } });
    return (await repliesOf(await runtime.start("a", input))).map(({ model, why, degraded }) =>
      [model, why, degraded].join(" ").trim(),
    );
  }

  test("gives a short request to the light model, until it grows long or goes wrong", async () => {
    const short = "light The request is short.";
    expect(await routed([call("look"), call("look"), call("look"), "Done"])).toEqual([
      short,
      short,
      short,
      expect.stringMatching(/^strong .*3 steps/),
    ]);
    expect(await routed([call("look", { fail: true }), "Done"])).toEqual([
      short,
      expect.stringMatching(/^strong .*gone wrong/),
    ]);
  });

  test.each([
    [{ input: "Think. ".repeat(40) }, "request is long"],
    [{ tools: [tool("refund", () => "", { effect: "external" })] }, "outside world"],
    [{ light: { contextWindow: 20 } }, "too long for the light model"],
    [{ input: [IMAGE], light: { vision: false } }, "cannot see images"],
    [{ route: ({ input }) => ({ to: "strong", reason: `Asked: ${input}` }) }, "Asked: Hi"],
  ])("gives the strong one what is hard, and says why (%#)", async (settings, why) => {
    expect(await routed(["Done"], settings)).toEqual([expect.stringMatching(`^strong .*${why}`)]);
  });

  test("turns to the strong model when the light one fails, which is no degradation", async () => {
    expect(await routed([down(401), "Done"])).toEqual(["strong light: HTTP 401"]);
  });

  test("in a team gives only the first attempt at a small task to the light model", async () => {
    const lightModel = scriptedModel(["done"]);
    const tasks = [1, 9].map((steps) => ({ id: steps, description: `do ${steps}`, estimatedSteps: steps }));
    const { runtime, briefs } = setUpTeam({ lightModel, orchestrator: [call("submit_plan", { tasks })] });
    expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    expect([lightModel.requests.length, briefs("1").length, briefs("9").length]).toEqual([1, 0, 1]);
  });
});

describe("when the model is down", () => {
  test("the rungs are tried in order, and the result says which one answered", async () => {
    const order: string[] = [];
    const failing = (id) => scriptedModel(() => order.push(id) && down(), { id });
    const fallback = {
      models: [failing("b"), failing("c")],
      rules: () => void order.push("rules"),
      earlierPlans: true,
      handOver: true,
    };
    const { runtime, another } = setUp(() => order.push("a") && down(), [], {
      agent: { fallback, limits: { modelRetries: 1 } },
    });
    const ann = runtime.as({ tenant: "t", user: "ann" });
    const { runId, requests, ...waiting } = await ann.run("a", "Where is my parcel?");
    expect(order).toEqual(["a", "a", "b", "b", "c", "c", "rules"]);
    expect(waiting).toMatchObject({ status: "waiting", degraded: { by: "person" } });
    const admin = runtime.as({ tenant: "t", user: "root", roles: ["admin"] });
    expect((await admin.get(runId)).degraded?.reason).toContain("c: HTTP 503");
    expect(requests).toMatchObject([
      { kind: "question", handOver: true, question: expect.stringContaining("my parcel") },
    ]);
    await expect(ann.respond(runId, requests[0].id, { text: "Refunded!" })).rejects.toMatchObject({
      code: "forbidden",
    });
    const staff = another().as({ tenant: "t", user: "staff", roles: ["approver"] });
    const run = await staff.respond(runId, requests[0].id, { text: "On its way." });
    expect(await run.result()).toMatchObject({ status: "completed", text: "On its way.", degraded: { by: "person" } });
  });

  test("a fallback model answers, viewers drop the broken text, and its tokens count", async () => {
    const breaks = ({ onDelta }) => onDelta("text", "很".repeat(100)) ?? down(401);
    const spare = scriptedModel([{ text: "Done", usage: { input: 1, output: 1 } }], { id: "spare" });
    const { runtime } = setUp([breaks], [], { agent: { fallback: { models: [spare] } } });
    const run = await runtime.start("a", "Go");
    const events = await collect(run.events());
    expect(events.map(({ type }) => type).slice(1, 5)).toEqual([
      "text.delta",
      "model.retrying",
      "text.delta",
      "model.replied",
    ]);
    expect(events[4]).toMatchObject({ model: "spare", why: "scripted: HTTP 401" });
    const { degraded, usage } = await run.result();
    expect([degraded?.by, usage.output > 50, usage.estimated]).toEqual(["fallback_model", true, true]);
  });

  test("a fallback with a smaller window gets a prompt that fits it", async () => {
    const spare = scriptedModel(["Done"], { id: "spare", contextWindow: 4_000 });
    const script = [...Array(4).fill(call("look")), down(401), down(401)];
    const look = tool("look", (_, { callId }) => `${callId} ${"word ".repeat(1_900)}`);
    const { runtime } = setUp(script, [look], { agent: { fallback: { models: [spare] } } });
    expect(await runtime.run("a", "Go")).toMatchObject({ status: "completed" });
    expect(JSON.stringify(spare.requests[0].messages).length).toBeLessThan(16_000);
  });

  test.each([
    [401, 2],
    [400, 4],
  ])("the breaker passes a model over after failures with %i, and tries it again later", async (status, asked) => {
    let isDown = true;
    const fallback = { models: [scriptedModel(() => "Spare")], breaker: { failures: 2, pauseMs: 1_000 } };
    const clock = fakeClock();
    const { runtime, model } = setUp(() => (isDown ? down(status) : "Own"), [], { clock, agent: { fallback } });
    for (let count = 0; count < 4; count++) expect((await runtime.run("a", "Go")).text).toBe("Spare");
    expect(model.requests).toHaveLength(asked);
    isDown = false;
    await clock.advance(1_001);
    for (let count = 0; count < 2; count++) expect(await runtime.run("a", "Go")).not.toHaveProperty("degraded");
  });

  test("a model that is switched off gets one trial after its pause, however many runs come", async () => {
    const fallback = { models: [scriptedModel(() => "Spare")], breaker: { failures: 1, pauseMs: 3_600_000 } };
    const { runtime, model } = setUp(() => sleep(50, down(401)), [], { agent: { fallback } });
    await runtime.run("a", "Go");
    skipAhead(3_600_001);
    await Promise.all([1, 2, 3].map(() => runtime.run("a", "Go")));
    expect(model.requests).toHaveLength(2);
  });

  test("a model that is switched off is still asked if nothing else is left", async () => {
    const { runtime } = setUp([down(401), "Back"], [], { agent: { fallback: { breaker: { failures: 1 } } } });
    expect([(await runtime.run("a", "Go")).status, (await runtime.run("a", "Go")).text]).toEqual(["failed", "Back"]);
  });

  test("what a guard throws is not an outage", async () => {
    const guard = { name: "guard", wrapModel: () => Promise.reject(new Error("Not allowed")) };
    const { runtime } = setUp([], [], {
      agent: { fallback: { rules: () => ({ text: "Fine" }) } },
      extensions: [guard],
    });
    expect(await runtime.run("a", "Go")).toMatchObject({ status: "failed", error: { message: "Not allowed" } });
  });

  test.each([() => undefined, () => ({}), () => Promise.reject(new Error("bug"))])(
    "rules that do not answer leave the run failed (%#)",
    async (rules) => {
      const { runtime } = setUp(() => down(401), [], { agent: { fallback: { rules } } });
      expect(await runtime.run("a", "Go")).toMatchObject({
        reason: "model_error",
        error: { message: expect.stringContaining("HTTP 401") },
      });
    },
  );

  test("rules that return a bare string are told what to return", async () => {
    const { runtime } = setUp(() => down(401), [], { agent: { fallback: { rules: () => "Closed." } } });
    expect((await runtime.run("a", "Go")).error?.message).toContain("must return { text } or { calls }");
  });

  test("calls that rules make keep the promises", async () => {
    await crashTest(() => {
      let paid = 0;
      const refund = tool("refund", () => `receipt ${++paid}`, { effect: "external", approval: true });
      const rules = ({ results: [last] }) => (last && !last.isError ? { text: last.output } : call("refund"));
      const agent = { name: "a", model: scriptedModel(() => down(401)), tools: [refund], fallback: { rules } };
      const check = (result) => expect([paid, result.text, result.degraded.by]).toEqual([1, "receipt 1", "rules"]);
      return { agents: [agent], input: "Refund", check };
    });
  });

  test("a team's result is degraded if a member's step was", async () => {
    const { runtime } = setUpTeam({
      planner: planOf({ a: [] }),
      worker: () => down(401),
      fallback: { models: [scriptedModel(["done"])] },
    });
    expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed", degraded: { by: "fallback_model" } });
  });
});

describe("an earlier plan", () => {
  async function afterOutage(earlier, { tenant = "t", effect = "read" as any, input = "where is my order A-77" } = {}) {
    const script = [...earlier, "It is in Hangzhou."];
    const order = tool("order", ({ id }, { user }) => `${id} of ${user}`, {
      effect,
      input: z.object({ id: z.string() }),
    });
    const tools = [order, tool("note", () => "", { effect: "write" })];
    const { runtime } = setUp(() => script.shift() ?? down(401), tools, {
      agent: { fallback: { earlierPlans: true } },
    });
    await runtime.as({ tenant: "t", user: "ann" }).run("a", "Where is order A-1042?");
    return runtime.as({ tenant, user: "bob" }).run("a", input);
  }
  const lookUp = call("order", { id: "A-1042" });

  test("is followed with this request's values, as this user", async () => {
    expect(await afterOutage([lookUp])).toMatchObject({
      status: "completed",
      text: "A-77 of bob",
      degraded: { by: "earlier_plan" },
    });
  });

  test.each([
    ["is another tenant's", [lookUp], { tenant: "u" }],
    ["did more than read", [lookUp, call("note")], {}],
    ["used a value that was not in its request", [call("order", { id: "secret-9" })], {}],
    ["was for something else", [lookUp], { input: "Please cancel order A-77" }],
    ["would now write", [lookUp], { effect: ({ id }) => (id === "A-77" ? "write" : "read") }],
  ])("is not followed if it %s", async (_, earlier, settings) => {
    expect(await afterOutage(earlier, settings)).toMatchObject({ status: "failed", reason: "model_error" });
  });

  test.each([
    ["查询订单1042的状态", "查询订单2077的状态", { id: 1042 }, { id: 2077 }],
    ["北京今天天气怎么样", "上海今天天气怎么样", { city: "北京", unit: "c" }, { city: "上海", unit: "c" }],
    [
      "Flights from Rome to Oslo",
      "Flights from Oslo to Rome",
      { from: "Rome", to: "Oslo" },
      { from: "Oslo", to: "Rome" },
    ],
    ["Show order 1042", "Show order 7 please", { id: "1042" }, undefined],
    ["Show order 1042", "Show order history", { id: "1042" }, undefined],
    ["Show order 1042", "Show order 7", { id: "1042", customer: 5 }, undefined],
  ])("carries values from %j to %j only where that is plain", (earlier, request, input, expected) => {
    expect(carryOver(earlier, request, [input], '{"enum":["c","f"]}')?.[0]).toEqual(expected);
  });
});
