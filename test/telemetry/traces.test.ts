import { setImmediate } from "node:timers/promises";
import { trace } from "@opentelemetry/api";
import { AlwaysOffSampler, ParentBasedSampler } from "@opentelemetry/sdk-trace-base";
import { openaiCompatible } from "tsmanus/models";
import { openTelemetry } from "tsmanus/telemetry";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { modelServer } from "../support/model-server.js";
import { call, calls, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { sdk } from "./support.js";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER = "00f067aa0ba902b7";
const traced = (script, tools: any[] = [], options = {}) =>
  setUp(script, tools, { extensions: [openTelemetry()], ...options });
const hostSpan = (name, work) =>
  trace.getTracer("host").startActiveSpan(name, (span) => Promise.resolve(work()).finally(() => span.end()));

async function overHttp(handler, tools: any[] = []) {
  const server = await modelServer(handler);
  const model = openaiCompatible({ baseURL: server.baseURL, model: "qwen3:8b", prices: { input: 1e6, output: 2e6 } });
  const sent = () => server.requests.map(({ headers }) => headers.traceparent);
  return { ...traced([], tools, { agent: { model } }), sent };
}

it("a run is one whole tree in its own trace, by the conventions, with none of its content", async () => {
  const { spans, exported } = await sdk();
  const { runtime, sent } = await overHttp(
    ({ index }) => (index === 0 ? { calls: [{ name: "look", arguments: { q: "PRIVATE" } }] } : "PRIVATE answer"),
    [tool("look", () => "PRIVATE output")],
  );
  const { runId, sessionId } = await runtime.run("a", "PRIVATE goal");
  const { traceId } = await runtime.get(runId);
  const ids = { "gen_ai.agent.name": "a", "gen_ai.conversation.id": sessionId, "tsmanus.run.id": runId };
  const model = { "gen_ai.provider.name": "openai-compatible", "gen_ai.request.model": "qwen3:8b" };
  const chat = (reason) => ({
    name: "chat qwen3:8b",
    parent: "invoke_agent a",
    kind: 3,
    attributes: {
      ...ids,
      ...model,
      "gen_ai.operation.name": "chat",
      "gen_ai.response.finish_reasons": [reason],
      "gen_ai.usage.input_tokens": 10,
      "gen_ai.usage.output_tokens": 5,
      "tsmanus.usage.cost": 20,
    },
  });
  const all = await spans();
  expect(all).toMatchObject([
    { name: "start_run a" },
    chat("tool_calls"),
    {
      name: "execute_tool look",
      parent: "invoke_agent a",
      kind: 1,
      attributes: { ...ids, "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look" },
    },
    chat("stop"),
    {
      name: "invoke_agent a",
      parent: "start_run a",
      attributes: { ...ids, ...model, "gen_ai.usage.input_tokens": 20, "tsmanus.run.status": "completed" },
    },
  ]);
  expect(all[0].parentSpanId).toBeUndefined();
  expect(all.every((span) => span.traceId === traceId && !span.failed)).toBe(true);
  expect(sent()).toEqual((await spans("chat")).map(({ traceparent }) => traceparent));
  expect(exported()).not.toContain("PRIVATE");
});

describe("a run continues", () => {
  it("the traceparent that it is given, before the active span", async () => {
    const { spans } = await sdk();
    const { runtime } = traced(["ok"]);
    await hostSpan("other", () => runtime.run("a", "go", { traceparent: `00-${TRACE}-${CALLER}-01` }));
    expect(await spans("invoke_agent")).toMatchObject([{ traceId: TRACE, parentSpanId: CALLER }]);
    expect(await spans("start_run")).toEqual([]);
  });

  it("the active span, and each of many runs its own", async () => {
    const { spans } = await sdk();
    const script = ({ messages }) => (messages.length === 1 ? call("t") : "ok");
    const { runtime } = traced(script, [tool("t", (_, { runId }) => hostSpan(`query ${runId}`, setImmediate))]);
    const results = await Promise.all(
      Array.from({ length: 20 }, (_, n) => hostSpan(`request ${n}`, () => runtime.run("a", "go"))),
    );
    const all = await spans();
    for (const [n, { runId }] of results.entries()) {
      const { traceId } = await runtime.get(runId);
      const edges = all.filter((span) => span.traceId === traceId).map(({ parent, name }) => `${parent} > ${name}`);
      expect(edges).toHaveLength(6);
      expect(edges).toContain(`request ${n} > invoke_agent a`);
      expect(edges).toContain(`execute_tool t > query ${runId}`);
    }
  });
});

it("tools that overlap each run inside their own span, and are given its traceparent", async () => {
  const { spans } = await sdk();
  const given = {};
  const both = deferred();
  const work = (name) =>
    tool(name, async (_, ctx) => {
      given[name] = ctx.traceparent;
      if (Object.keys(given).length === 2) both.resolve();
      await both.promise;
      await hostSpan(`query ${name}`, () => {});
    });
  await traced([calls("x", "y"), "ok"], [work("x"), work("y")]).runtime.run("a", "go");
  for (const name of ["x", "y"]) {
    expect(await spans(`query ${name}`)).toMatchObject([{ parent: `execute_tool ${name}` }]);
    expect(await spans(`execute_tool ${name}`)).toMatchObject([{ traceparent: given[name] }]);
  }
});

it("a waiting run holds no span, and goes on in its own trace, not the approver's", async () => {
  const { spans, openSpans, metric } = await sdk();
  const pay = tool("pay", () => "paid", { effect: "external", approval: true });
  const { runtime, another } = traced([call("pay"), "ok"], [pay]);
  const { runId, requests } = await runtime.run("a", "go");
  await until(() => expect(openSpans()).toEqual([]));
  const later = another({ extensions: [openTelemetry()] });
  await hostSpan("approve", async () => (await later.respond(runId, requests[0].id, { approve: true })).result());

  const { traceId } = await later.get(runId);
  const runs = await spans("invoke_agent");
  expect(runs).toMatchObject(
    ["waiting", "completed"].map((status) => ({
      traceId,
      parent: "start_run a",
      failed: false,
      attributes: { "tsmanus.run.status": status },
    })),
  );
  expect(runs.map(({ attributes }) => "gen_ai.usage.input_tokens" in attributes)).toEqual([false, true]);
  expect(await spans("execute_tool")).toMatchObject([
    { parentSpanId: runs[0].spanId, failed: false, attributes: { "tsmanus.tool.status": "waiting" } },
    { parentSpanId: runs[1].spanId, attributes: { "tsmanus.tool.status": "ok" } },
  ]);
  expect(await metric("gen_ai.execute_tool.duration")).toMatchObject([{ count: 1 }]);
});

describe.each([
  ["model", "chat"],
  ["tool", "execute_tool"],
])("no span stays open, with a %s that hangs,", (hanging, name) => {
  it.each<[string, string, (setup: any, runId: string) => Promise<unknown>]>([
    [
      "on a cancel from elsewhere",
      "cancelled",
      async (s, id) => (await s.another({ extensions: [] }).open(id)).cancel(),
    ],
    ["when the runtime closes", "running", ({ runtime }) => runtime.close({ timeoutMs: 0 })],
  ])("%s", async (_, status, end) => {
    const { spans, openSpans } = await sdk();
    const reached = deferred();
    const hang = () => {
      reached.resolve();
      return never();
    };
    const setup = traced([hanging === "model" ? hang : call("t")], [tool("t", hang)]);
    const run = await setup.runtime.start("a", "go");
    await reached.promise;
    expect(openSpans()).toHaveLength(2);
    await end(setup, run.id);
    await until(() => expect(openSpans()).toEqual([]), 20_000);
    expect(await spans(name)).toMatchObject([{ attributes: { "error.type": "interrupted" } }]);
    expect(await spans("invoke_agent")).toMatchObject([{ attributes: { "tsmanus.run.status": status } }]);
  });
});

it("failures are marked with a code and no message, and a refusal is none", async () => {
  const { spans, exported, metric } = await sdk();
  const { runtime } = await overHttp(
    ({ index }) => {
      if (index > 0) throw new Error("PRIVATE prompt, quoted");
      return { calls: [{ name: "throws" }, { name: "refuses" }] };
    },
    [tool("throws", () => Promise.reject(new Error("PRIVATE"))), tool("refuses", (_, ctx) => ctx.refuse("PRIVATE"))],
  );
  await runtime.run("a", "go");
  const failed = (await spans()).filter((span) => span.failed);
  expect(failed.map(({ name, attributes }) => [name, attributes["error.type"]])).toEqual([
    ["execute_tool throws", "error"],
    ["chat qwen3:8b", "400"],
    ["invoke_agent a", "model_error"],
  ]);
  expect(exported()).not.toContain("PRIVATE");
  expect(await metric("gen_ai.invoke_agent.duration")).toMatchObject([{ attributes: { "error.type": "model_error" } }]);
});

it("metrics follow the conventions, have one series for many runs, and find a provider that is set late", async () => {
  const script = ({ index }) => (index % 2 === 0 ? { calls: [{ name: "t" }] } : "ok");
  const { runtime } = await overHttp(script, [tool("t", () => "ok")]);
  const { metric } = await sdk();
  for (const tenant of ["x", "y", "z"]) await runtime.as({ tenant, user: tenant }).run("a", "go");
  const chat = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai-compatible",
    "gen_ai.request.model": "qwen3:8b",
  };
  expect(await metric("gen_ai.client.token.usage")).toMatchObject([
    { unit: "{token}", count: 6, sum: 60, attributes: { ...chat, "gen_ai.token.type": "input" } },
    { sum: 30, attributes: { "gen_ai.token.type": "output" } },
  ]);
  const [duration] = await metric("gen_ai.client.operation.duration");
  expect(duration).toMatchObject({ unit: "s", count: 6, attributes: chat });
  expect(duration.buckets.boundaries.join(" ")).toBe(
    "0.01 0.02 0.04 0.08 0.16 0.32 0.64 1.28 2.56 5.12 10.24 20.48 40.96 81.92",
  );
  expect(await metric("gen_ai.client.operation.time_to_first_chunk")).toMatchObject([{ count: 6 }]);
  expect(await metric("gen_ai.execute_tool.duration")).toMatchObject([{ count: 3 }]);
  expect(await metric("gen_ai.invoke_agent.duration")).toMatchObject([{ count: 3 }]);
});

it("the host's sampler decides, and the provider is told", async () => {
  const { spans } = await sdk({ sampler: new ParentBasedSampler({ root: new AlwaysOffSampler() }) });
  const { runtime, sent } = await overHttp(() => "ok");
  const { traceId } = await runtime.get((await runtime.run("a", "go")).runId);
  expect(await spans()).toEqual([]);
  expect(sent()).toEqual([expect.stringMatching(`^00-${traceId}-[\\da-f]{16}-00$`)]);
});

it("with no SDK a run still has its trace", async () => {
  const { runtime, sent } = await overHttp(() => "ok");
  const { traceId } = await runtime.get((await runtime.run("a", "go")).runId);
  expect(sent()).toEqual([expect.stringMatching(`^00-(?!0{32})${traceId}-`)]);
});

it("an extension that throws, or names another trace, does not change a run's", async () => {
  const fail = () => {
    throw new Error("broken");
  };
  const extensions = [
    { name: "throws", traceparent: fail, onDrive: fail },
    { name: "strays", onDrive: () => `00-${TRACE}-${CALLER}-01` },
  ];
  const { runtime } = setUp([({ traceparent }) => traceparent], [], { extensions });
  const { status, text, traceId } = await runtime.get((await runtime.run("a", "go")).runId);
  expect(status).toBe("completed");
  expect(text).toContain(traceId);
});

it("a fallback model has a span of its own, and the run is marked as degraded", async () => {
  const { spans, metric } = await sdk();
  const fallback = { models: [scriptedModel(["Done."], { id: "demo:spare" })] };
  await traced([new Error("down")], [], { agent: { fallback }, model: { id: "demo:own" } }).runtime.run("a", "Go");
  expect((await spans("chat")).map(({ name, failed }) => [name, failed])).toEqual([
    ["chat own", true],
    ["chat spare", false],
  ]);
  const marked = [{ attributes: { "tsmanus.run.degraded": "fallback_model" } }];
  await until(async () => expect(await spans("invoke_agent")).toMatchObject(marked));
  expect(await metric("gen_ai.invoke_agent.duration")).toMatchObject(marked);
});
