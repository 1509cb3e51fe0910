import { createRuntime, defineAgent, TSManusError } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { call, calls, collect, never, setUp, tool } from "../support/runtime.js";

const usage = { input: 100, output: 20 };
const passing = (retryAfterMs = 0) => new TSManusError("model_error", "busy", { retryable: true, retryAfterMs });

describe("a run", () => {
  it("thinks, acts and answers, with every step stored", async () => {
    const { runtime, model, results } = setUp(
      [
        { ...call("price", { item: "tea" }), usage },
        { text: ["Tea is ", "3."], usage },
      ],
      [tool("price", ({ item }) => ({ item, price: 3 }))],
      { model: { systemPrompt: "Company rules." } },
    );
    const run = await runtime.start("a", "How much is tea?", { sessionId: "s" });
    const live = await collect(run.events());
    expect(await run.result()).toEqual({
      runId: run.id,
      sessionId: "s",
      status: "completed",
      text: "Tea is 3.",
      usage: { input: 200, output: 40 },
      requests: [],
    });
    const stored = ["run.started", "model.replied", "tool.started", "tool.finished", "model.replied", "run.finished"];
    expect(live.map((event) => event.type)).toEqual(stored.toSpliced(4, 0, "text.delta", "text.delta"));
    const again = await collect((await runtime.open(run.id)).events());
    expect(again).toEqual(live.filter((event) => event.cursor));
    expect(again.map((event) => event.seq)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(results()).toEqual(['{"item":"tea","price":3}']);
    expect(model.requests[0].system).toBe("Company rules.\n\nBe brief.");
  });

  it("continues its session in another runtime, with the provider's fields intact", async () => {
    const echo = { vendor: { signature: "c2ln\u0000😀" } };
    const withEcho = {
      name: "echo",
      wrapModel: async (c, next) => ({ message: { ...(await next(c)).message, echo } }),
    };
    const { runtime, another, model } = setUp(["one", "two"], [], { extensions: [withEcho] });
    await runtime.run("a", "first", { sessionId: "s" });
    await another().run("a", [{ type: "text", text: "second" }], { sessionId: "s" });
    expect(model.requests[1].messages).toEqual([
      { role: "user", content: "first" },
      { role: "assistant", text: "one", calls: [], echo },
      { role: "user", content: [{ type: "text", text: "second" }] },
    ]);
  });

  it("shares no state with runs beside it", async () => {
    const { runtime } = setUp(
      ({ messages }) => (messages.length === 1 ? call("echo", { said: messages[0].content }) : messages.at(-1).content),
      [tool("echo", ({ said }) => said)],
    );
    const inputs = Array.from({ length: 200 }, (_, index) => `run ${index}`);
    const results = await Promise.all(inputs.map((input) => runtime.run("a", input)));
    expect(results.map((result) => result.text)).toEqual(inputs);
  });

  it("refuses a second run in a busy session, also in a race", async () => {
    const { runtime, another } = setUp(never);
    const starts = await Promise.allSettled(
      [runtime, another()].map((each) => each.start("a", "go", { sessionId: "s" })),
    );
    expect(starts.map((start: any) => start.reason?.code).sort()).toEqual(["session_busy", undefined]);
  });

  it("starts once for an idempotency key", async () => {
    const { runtime, another, model } = setUp(["once"]);
    const options = { idempotencyKey: "k" };
    const [a, b] = await Promise.all([runtime.run("a", "go", options), another().run("a", "go", options)]);
    expect(b).toEqual(a);
    expect(model.requests).toHaveLength(1);
    await expect(runtime.start("a", "other", options)).rejects.toMatchObject({ code: "idempotency_conflict" });
  });

  it("is ended by a tool, which skips the calls after it", async () => {
    const ran: string[] = [];
    const { runtime } = setUp(
      [calls("end", "write")],
      [
        tool("end", (_, ctx) => ctx.endRun({ text: "Bye.", files: ["a.txt"] })),
        tool("write", () => ran.push("write"), { effect: "write" }),
      ],
    );
    expect(await runtime.run("a", "go")).toMatchObject({ status: "completed", text: "Bye.", files: ["a.txt"] });
    expect(ran).toEqual([]);
  });

  it("fails when a tool gives up, and can be resumed", async () => {
    const { runtime } = setUp(
      [call("end"), "Managed."],
      [tool("end", (_, ctx) => ctx.endRun({ text: "No.", gaveUp: true }))],
    );
    const failed = await runtime.run("a", "go");
    expect(failed).toMatchObject({ status: "failed", reason: "gave_up", text: "No." });
    expect(await (await runtime.resume(failed.runId)).result()).toMatchObject({
      status: "completed",
      text: "Managed.",
    });
  });
});

describe("gates", () => {
  const counting = ({ messages }) => ({
    text: `step ${messages.length}`,
    ...call("look", { n: messages.length }),
    usage,
  });
  const look = tool("look", ({ n }) => `seen ${n}`);

  it("stops at 20 steps with the partial text, and goes on with a higher limit", async () => {
    const { runtime, another, model } = setUp(
      (request) => (request.messages.length > 44 ? "done" : counting(request)),
      [look],
    );
    const failed = await runtime.run("a", "go");
    expect(failed).toMatchObject({
      status: "failed",
      reason: "max_steps",
      text: "step 39",
      usage: { input: 2000, output: 400 },
    });
    expect((await (await runtime.resume(failed.runId)).result()).reason).toBe("max_steps");
    expect(model.requests).toHaveLength(20);
    const resumed = await another().resume(failed.runId, { limits: { maxSteps: Number.POSITIVE_INFINITY } });
    expect((await collect(resumed.events())).at(-1)).toMatchObject({ type: "run.finished", status: "completed" });
    expect(model.requests).toHaveLength(23);
  });

  it("stops at the token budget", async () => {
    const { runtime, model } = setUp(counting, [look]);
    const failed = await runtime.run("a", "go", { limits: { tokenBudget: 300 } });
    expect(failed).toMatchObject({ reason: "token_budget", usage: { input: 300, output: 60 } });
    await (await runtime.resume(failed.runId, { limits: { tokenBudget: 600 } })).result();
    expect(model.requests).toHaveLength(5);
  });

  it("cuts endless reasoning at the budget", async () => {
    const { runtime } = setUp(async ({ onDelta, signal }) => {
      onDelta("text", "So far");
      while (!signal.aborted) onDelta("reasoning", "and on ");
      return never();
    });
    const result = await runtime.run("a", "go", { limits: { tokenBudget: 1000 } });
    expect(result).toMatchObject({ reason: "token_budget", text: "So far", usage: { estimated: true } });
    expect(result.usage.output).toBeGreaterThanOrEqual(1000);
  });

  it("limits the time of a step, and a resumed run picks up its open call", async () => {
    let attempts = 0;
    const { runtime, results } = setUp(
      [call("slow"), "done"],
      [tool("slow", () => (++attempts === 1 ? never() : "quick"))],
    );
    const failed = await runtime.run("a", "go", { limits: { stepTimeoutMs: 200 } });
    expect(failed.reason).toBe("step_timeout");
    expect((await (await runtime.resume(failed.runId, { limits: { stepTimeoutMs: 60_000 } })).result()).text).toBe(
      "done",
    );
    expect(results()).toEqual(["quick"]);
  });

  it("closes a failed run's open calls truthfully when the session moves on", async () => {
    const { runtime, results } = setUp([calls("pay", "pay"), "next"], [tool("pay", never, { effect: "external" })]);
    const failed = await runtime.run("a", "go", { sessionId: "s", limits: { stepTimeoutMs: 200 } });
    expect((await runtime.run("a", "and now?", { sessionId: "s" })).text).toBe("next");
    expect(results()).toEqual([expect.stringMatching(/^Outcome unknown/), expect.stringMatching(/^Not run/)]);
    await expect(runtime.resume(failed.runId)).rejects.toMatchObject({ code: "not_resumable" });
  });

  it("does not take a cut-off answer for a whole one", async () => {
    const { runtime } = setUp([{ text: "The total is 1", truncated: true }, "000."]);
    const failed = await runtime.run("a", "go");
    expect(failed).toMatchObject({ status: "failed", reason: "output_limit", text: "The total is 1" });
    expect((await (await runtime.resume(failed.runId)).result()).status).toBe("completed");
  });

  it.each([
    [
      "the same call, however its JSON is spelt",
      ({ messages }) => call("same", messages.length % 4 === 1 ? '{"a":1,"b":2}' : '{"b":2, "a":1}'),
    ],
    ["the same error", ({ messages }) => call("broken", { n: messages.length })],
    ["doing nothing", () => ""],
  ])("warns at the third turn and stops at the fourth: %s", async (_, script) => {
    const broken = tool("broken", () => Promise.reject(new Error("down")));
    const { runtime, model } = setUp(script, [tool("same", () => "same"), broken]);
    expect((await runtime.run("a", "go")).reason).toBe("stuck");
    const warned = model.requests.map(({ messages }) => String((messages.at(-1) as any).content).includes("Once more"));
    expect(warned).toEqual([false, false, false, true]);
  });

  it.each([
    ["repeats that are not consecutive", (n) => call("same", { n: n % 2 })],
    ["other input with the same result", (n) => call("same", { n })],
    ["the same input with other results", () => call("count")],
    ["a polling tool", () => call("poll")],
  ])("lets through %s", async (_, reply) => {
    let count = 0;
    const tools = [
      tool("same", () => "[]"),
      tool("count", () => ++count),
      tool("poll", () => "busy", { polling: true }),
    ];
    const { runtime } = setUp([...Array.from({ length: 8 }, (_, n) => reply(n)), "done"], tools);
    expect((await runtime.run("a", "go")).status).toBe("completed");
  });
});

describe("a model that fails", () => {
  it("is retried, and viewers are told to drop the partial text", async () => {
    const halfway = ({ onDelta }) => {
      onDelta("text", "Hal");
      return passing();
    };
    const { runtime } = setUp([halfway, passing(), { text: "Whole.", usage }]);
    const run = await runtime.start("a", "go");
    const live = (await collect(run.events())).filter((event) => !event.cursor);
    expect(live.map((event) => event.text ?? event.type)).toEqual([
      "Hal",
      "model.retrying",
      "model.retrying",
      "Whole.",
    ]);
    expect(await run.result()).toMatchObject({ text: "Whole.", usage: { estimated: true } });
    expect((await run.result()).usage.output).toBeGreaterThan(usage.output);
  });

  it.each([
    ["an error that can pass", passing(), 3],
    ["a fatal error", new TSManusError("model_error", "bad key"), 1],
    ["a wait of a day", passing(86_400_000), 1],
    ["a bug in the adapter", new TypeError("oops"), 1],
  ])("ends the run without further steps: %s", async (_, error, requests) => {
    const { runtime, model } = setUp(() => error);
    const result = await runtime.run("a", "go");
    expect(result).toMatchObject({ status: "failed", reason: "model_error" });
    expect(result.error?.message).toContain(error.message);
    expect(model.requests).toHaveLength(requests);
    expect((await runtime.get(result.runId)).steps).toBe(0);
  });

  it("is given up when it stalls, even if it ignores its signal", async () => {
    let signal;
    const stall = (request) => {
      signal = request.signal;
      request.onDelta("text", "Hm");
      return never();
    };
    const { runtime } = setUp([stall, "ok"], [], { agent: { limits: { modelIdleMs: 50 } } });
    expect((await runtime.run("a", "go")).text).toBe("ok");
    expect(signal.aborted).toBe(true);
  });
});

describe("bad settings", () => {
  const model = scriptedModel([]);
  const agent = defineAgent({ name: "a", model, tools: [tool("t", () => 1)] });
  const create = (options) => () => createRuntime({ agents: [agent], store: memoryStore(), ...options });

  it.each([
    [() => tool("t", () => 1, { effect: undefined }), /effect of tool "t" must be "read", .* It is missing/],
    [() => tool("t", () => 1, { effect: "write", concurrent: true }), /only if it is idempotent/],
    [() => tool("t", () => 1, { timeoutMs: "5" }), /timeoutMs of tool "t"/],
    [() => tool("t", () => 1, { needsApproval: true }), /"needsApproval" is not a setting/],
    [() => defineAgent({ name: "a", model, limits: { maxStep: 3 } as any }), /"maxStep" is not a setting/],
    [create({ agents: [agent, { ...agent }] }), /Two agents/],
    [create({ extensions: [{ name: "x", tools: [tool("t", () => 2)] }] }), /two tools named "t"/],
    [create({ policy: { allowTools: ["other"] } }), /allowTools does not list/],
    [create({ policy: { grantexec: true } }), /"grantexec" is not a setting/],
  ])("are refused at once: %#", (attempt, message) => {
    expect(attempt).toThrow(message);
  });

  it.each([
    ["b", "go", {}, "unknown_agent"],
    ["a", "  ", {}, "invalid_input"],
    ["a", 7, {}, "invalid_input"],
    ["a", "go", { sessionId: "" }, "invalid_input"],
    ["a", "go", { context: { n: 1n } }, "invalid_input"],
  ])("store nothing: %#", async (name, input, options, code) => {
    const { runtime } = setUp([]);
    await expect(runtime.start(name, input as any, options as any)).rejects.toMatchObject({ code });
    expect(await runtime.runs()).toEqual([]);
  });
});
