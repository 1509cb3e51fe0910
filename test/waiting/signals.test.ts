import { agentTool, createRuntime, defineAgent, defineTeam, defineWorkflow, TSManusError } from "tsmanus";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { call, calls, collect, deferred, setUp, tool } from "../support/runtime.js";
import {
  ANN,
  BANK,
  callThenEcho,
  DAY,
  HOUR,
  MANAGER,
  MINUTE,
  refunds,
  resultOf,
  START,
  storedJobs,
  viewOf,
} from "./support.js";

describe("a call that waits for a signal", () => {
  test("parks the run, says for what, and gets the payload without running again", async () => {
    const { ann, bank, asked, store } = refunds({ idempotent: true });
    const parked = await ann.run("a", "1042");
    expect(parked).toMatchObject({ status: "waiting", requests: [] });
    expect(parked.waits).toEqual([
      {
        runId: parked.runId,
        callId: "1.1",
        tool: "refund",
        signal: "refund:1042",
        since: START,
        until: START + 2 * HOUR,
      },
    ]);
    expect(await bank.signal("refund:1042", { paid: true })).toEqual({ isRepeat: false, runIds: [parked.runId] });
    const result = await resultOf(ann, parked);
    expect(result).toMatchObject({ status: "completed", text: 'Got: {"paid":true}' });
    expect(result.waits).toBeUndefined();
    expect(asked).toEqual(["1042"]);
    expect(await storedJobs(store)).toEqual([]);
    const types = (await collect((await ann.open(parked.runId)).events())).map(({ type, via }) => via ?? type);
    expect(types.slice(2, 7)).toEqual(["tool.started", "tool.waiting", "run.waiting", "run.resumed", "signal"]);
  });

  test("is not ended by a chat message, a resume, another name or another tenant", async () => {
    const { ann, bank, runtime } = refunds();
    const parked = await ann.run("a", "1042");
    await (await ann.open(parked.runId)).send("Any news?");
    await (await ann.resume(parked.runId)).result();
    await bank.signal("refund:104", "no");
    await runtime.as({ ...BANK, tenant: "other" }).signal("refund:1042", "no");
    await runtime.signal("refund:1042", "no");
    expect(await resultOf(ann, parked)).toMatchObject({ status: "waiting", waits: parked.waits });
  });

  test("only an admin or the host may send one", async () => {
    const { runtime, store } = refunds();
    for (const identity of [ANN, MANAGER])
      await expect(runtime.as(identity).signal("refund:1", true)).rejects.toMatchObject({ code: "forbidden" });
    expect(await storedJobs(store)).toEqual([]);
  });

  test("takes one that came early, once, and in the order in which they came", async () => {
    const { ann, bank } = refunds();
    for (const payload of ["first", "second"]) expect((await bank.signal("refund:7", payload)).runIds).toEqual([]);
    expect((await ann.run("a", "7")).text).toBe("Got: first");
    expect((await ann.run("a", "7")).text).toBe("Got: second");
    expect((await ann.run("a", "7")).status).toBe("waiting");
  });

  test("takes one that comes while the call is still running", async () => {
    const execute = async (_, ctx) => {
      await runtime.signal("s", "quick");
      return ctx.waitFor("s");
    };
    const { runtime } = setUp(callThenEcho("t"), [tool("t", execute, { effect: "external" })]);
    expect((await runtime.run("a", "go")).text).toBe("Got: quick");
  });

  test("an early signal is kept for 7 days, or for keepMs, and then leaves the store", async () => {
    const { ann, bank, clock, store } = refunds();
    for (const order of ["1", "2"]) await bank.signal(`refund:${order}`, "kept");
    await bank.signal("refund:3", "kept", { keepMs: 30 * DAY });
    await clock.advance(7 * DAY - 1);
    expect((await ann.run("a", "1")).text).toBe("Got: kept");
    await clock.advance(1);
    expect(await storedJobs(store, "signal")).toHaveLength(1);
    expect((await ann.run("a", "2")).status).toBe("waiting");
    expect((await ann.run("a", "3")).text).toBe("Got: kept");
  });

  test("of several waiters the oldest gets it, and signals that come together get one each", async () => {
    const { ann, bank, clock } = refunds();
    const parked: any[] = [];
    for (let count = 0; count < 5; count++) {
      parked.push(await ann.run("a", "9"));
      await clock.advance(1);
    }
    await bank.signal("refund:9", 0);
    expect((await resultOf(ann, parked[0])).text).toBe("Got: 0");
    await Promise.all([1, 2, 3].map((payload) => bank.signal("refund:9", payload)));
    const rest = await Promise.all(parked.slice(1).map((each) => resultOf(ann, each)));
    expect(
      rest
        .slice(0, 3)
        .map(({ text }) => text)
        .sort(),
    ).toEqual(["Got: 1", "Got: 2", "Got: 3"]);
    expect(rest[3].status).toBe("waiting");
  });

  test("an idempotency key makes a repeat do nothing, even after the signal was used", async () => {
    const { ann, bank } = refunds();
    const send = (payload) => bank.signal("refund:5", payload, { idempotencyKey: "evt_1" });
    const receipts = await Promise.all([send({ a: 1, b: 2 }), send({ b: 2, a: 1 })]);
    expect(receipts.map(({ isRepeat }) => isRepeat)).toEqual([false, true]);
    expect((await ann.run("a", "5")).status).toBe("completed");
    expect((await send({ a: 1, b: 2 })).isRepeat).toBe(true);
    await expect(send({ a: 2 })).rejects.toMatchObject({ code: "idempotency_conflict" });
    expect((await ann.run("a", "5")).status).toBe("waiting");
  });

  test("a runtime that lacks the agent can send it, and one that has the agent goes on", async () => {
    const { ann, another, clock } = refunds();
    const parked = await ann.run("a", "1");
    await another({ agents: [] }).as(BANK).signal("refund:1", "paid");
    await clock.advance(1_000);
    expect((await resultOf(ann, parked)).text).toBe("Got: paid");
  });

  test("one that was stored by a process that then died is offered by the scheduler", async () => {
    const { ann, another, clock, store } = refunds();
    const parked = await ann.run("a", "1");
    const dying = { ...store.jobs, list: () => Promise.reject(new TSManusError("store_error", "gone")) };
    await another({ store: viewOf(store, { jobs: dying }), recover: false })
      .as(BANK)
      .signal("refund:1", "paid");
    expect((await ann.get(parked.runId)).status).toBe("waiting");
    await clock.advance(1_000);
    expect((await resultOf(ann, parked)).text).toBe("Got: paid");
  });

  test("holds its business key, so a duplicate waits and then gets the same result", async () => {
    const { ann, bank, asked } = refunds({ businessKey: ({ order }) => order });
    const [first, second] = [await ann.run("a", "1"), await ann.run("a", "1")];
    expect(second.status).toBe("waiting");
    await bank.signal("refund:1", "paid");
    expect((await resultOf(ann, first)).text).toBe("Got: paid");
    await vi.waitFor(async () => expect((await ann.get(second.runId)).text).toBe("Got: paid"));
    expect(asked).toEqual(["1"]);
  });

  test("a cancel leaves its outcome to an approver, and takes no later signal", async () => {
    const { ann, bank, runtime, store } = refunds();
    const parked = await ann.run("a", "1");
    await (await ann.open(parked.runId)).cancel();
    expect(await runtime.as(MANAGER).requests()).toMatchObject([
      { kind: "outcome", reason: "refund was waiting when the run was cancelled" },
    ]);
    expect(await storedJobs(store)).toEqual([]);
    expect((await bank.signal("refund:1", "paid")).runIds).toEqual([]);
  });

  test("keeps what the call wrote to working memory", async () => {
    const wait = tool("wait", (_, ctx) => {
      ctx.state.set("k", 5);
      return ctx.waitFor("s");
    });
    const read = tool("read", (_, ctx) => ctx.state.get("k"));
    const { runtime, results } = setUp([call("wait"), call("read"), "Done."], [wait, read]);
    const parked = await runtime.run("a", "go");
    await runtime.signal("s");
    await resultOf(runtime, parked);
    expect(results()).toEqual(["(no output)", "5"]);
  });

  test("keeps its payload from another user who takes over a cancelled call", async () => {
    const { ann, bank, runtime } = refunds({ idempotent: true, businessKey: ({ order }) => order });
    await (await ann.open((await ann.run("a", "1042")).runId)).cancel();
    const bob = runtime.as({ ...ANN, user: "bob" });
    const parked = await bob.run("a", "1042");
    expect(parked).toMatchObject({ status: "waiting", waits: [{ signal: "refund:1042" }] });
    await bank.signal("refund:1042", { card: "4242" });
    expect((await resultOf(bob, parked)).text).toMatch(/^(?!.*4242).*already been done/);
  });

  test.each([
    ["", 1, {}, /name must be a string/],
    ["s", "x".repeat(1_000_001), {}, /may have 1000000 characters/],
    ["s", JSON.parse("[".repeat(65) + "]".repeat(65)), {}, /nested 64 deep/],
    ["s", 1, { idempotencykey: "k" }, /not a setting/],
    ["s", 1, { keepMs: "7d" }, /keepMs of signal must be/],
  ])("a wrong signal is refused (%#)", async (name, payload, options, message) => {
    await expect(refunds().bank.signal(name, payload, options as any)).rejects.toThrow(message);
  });
});

describe("a wait that times out", () => {
  test("of an external call is put to a person, and a late signal still settles it", async () => {
    const { ann, bank, clock, runtime, asked } = refunds({ idempotent: true });
    const parked = await ann.run("a", "1");
    await clock.advance(2 * HOUR - 1);
    expect((await resultOf(ann, parked)).requests).toEqual([]);
    await clock.advance(1);
    await resultOf(ann, parked);
    const manager = runtime.as(MANAGER);
    expect(await manager.requests()).toMatchObject([
      { kind: "outcome", reason: 'refund ran, but the signal "refund:1" did not come in time' },
    ]);
    await clock.advance(DAY);
    await bank.signal("refund:1", "late");
    expect((await resultOf(ann, parked)).text).toBe("Got: late");
    expect(await manager.requests()).toEqual([]);
    expect(asked).toEqual(["1"]);
  });

  test("is settled by a person, after which nobody waits", async () => {
    const { ann, clock, runtime, store } = refunds();
    const parked = await ann.run("a", "1");
    await clock.advance(2 * HOUR);
    const [request] = (await resultOf(ann, parked)).requests;
    const run = await runtime.as(MANAGER).respond(parked.runId, request.id, { happened: true, result: "seen" });
    expect((await run.result()).text).toBe("Got: seen");
    expect(await storedJobs(store)).toEqual([]);
  });

  test("goes to reconcile first, which may wait on", async () => {
    let tries = 0;
    const reconcile = ({ order }, ctx) =>
      ++tries < 2 ? ctx.waitFor(`refund:${order}`, { timeoutMs: HOUR }) : { happened: true, result: "found" };
    const { ann, clock, asked } = refunds({ reconcile });
    const parked = await ann.run("a", "1");
    await clock.advance(2 * HOUR);
    expect(await resultOf(ann, parked)).toMatchObject({ requests: [], waits: [{ until: START + 3 * HOUR }] });
    await clock.advance(HOUR);
    expect((await resultOf(ann, parked)).text).toBe("Got: found");
    expect(asked).toEqual(["1"]);
  });

  test.each([
    ["read", /^Got: Timed out: the signal "refund:1" did not come in time/],
    ["write", /^Got: Outcome unknown: refund ran, but the signal/],
  ])("of a %s is told to the model", async (effect, text) => {
    const { ann, clock, asked } = refunds({ effect });
    const parked = await ann.run("a", "1");
    await clock.advance(2 * HOUR);
    expect((await resultOf(ann, parked)).text).toMatch(text);
    expect(asked).toEqual(["1"]);
  });
});

describe("a sleep", () => {
  const nap = tool("nap", ({ ms }, ctx) => ctx.sleep(ms));

  test("ends on time, in another runtime too", async () => {
    const clock = fakeClock(START);
    const { runtime, another } = setUp([call("nap", { ms: 3 * DAY }), "Up."], [nap], { clock });
    const parked = await runtime.run("a", "go");
    expect(parked.waits).toMatchObject([{ until: START + 3 * DAY }]);
    await runtime.close();
    const next = another();
    await clock.advance(3 * DAY - 1);
    expect((await resultOf(next, parked)).status).toBe("waiting");
    await clock.advance(1);
    expect((await resultOf(next, parked)).text).toBe("Up.");
  });

  test("overlaps with the other reads of its turn", async () => {
    const clock = fakeClock(START);
    const { runtime } = setUp([calls(["nap", { ms: HOUR }], ["nap", { ms: MINUTE }]), "Up."], [nap], { clock });
    const parked = await runtime.run("a", "go");
    await clock.advance(MINUTE);
    expect((await resultOf(runtime, parked)).waits).toMatchObject([{ callId: "1.1" }]);
    await clock.advance(HOUR - MINUTE);
    expect((await resultOf(runtime, parked)).text).toBe("Up.");
  });

  test.each([-1, "5", null, 1e30])("of %s ms is an error of the call", async (ms) => {
    const { runtime, results } = setUp([call("nap", { ms }), "Oh."], [nap]);
    await runtime.run("a", "go");
    expect(results()[0]).toContain("sleep takes milliseconds");
  });
});

describe("ctx.ask outside a read", () => {
  test("parks the run, and the answer is the result", async () => {
    let ran = 0;
    const { runtime } = setUp(callThenEcho("t"), [
      tool(
        "t",
        (_, ctx) => {
          ran++;
          return ctx.ask("Which?");
        },
        { effect: "external" },
      ),
    ]);
    const { runId, requests } = await runtime.run("a", "go");
    expect(requests).toMatchObject([{ kind: "question", question: "Which?" }]);
    expect((await (await runtime.respond(runId, requests[0].id, { text: "Red" })).result()).text).toBe("Got: Red");
    expect(ran).toBe(1);
  });

  test("is refused with a business key, which an answer could not settle", async () => {
    const asks = tool("t", (_, ctx) => ctx.ask("Which?"), { effect: "external", businessKey: () => "k" });
    const { requests } = await setUp(callThenEcho("t"), [asks]).runtime.run("a", "go");
    expect(requests).toMatchObject([{ kind: "outcome", reason: expect.stringContaining("cannot use ctx.ask") }]);
  });
});

describe("in child runs", () => {
  const wait = tool("wait", ({ order }, ctx) => (order === "nap" ? ctx.sleep(HOUR) : ctx.waitFor(order)), {
    effect: "external",
  });
  const above = (name, agent) =>
    defineAgent({
      name,
      model: scriptedModel(callThenEcho(agent.name, (task) => ({ task }))),
      tools: [agentTool(agent)],
    });
  const leaf = defineAgent({ name: "leaf", model: scriptedModel(callThenEcho("wait")), tools: [wait] });
  function start(agent) {
    const clock = fakeClock(START);
    const runtime = createRuntime({ agents: [agent], store: memoryStore(), clock });
    onTestFinished(() => runtime.close({ timeoutMs: 0 }));
    return { runtime, clock };
  }

  test("a signal and a timer reach a grandchild", async () => {
    const { runtime, clock } = start(above("top", above("middle", leaf)));
    const [signalled, napping] = [await runtime.run("top", "s"), await runtime.run("top", "nap")];
    expect(signalled.waits).toMatchObject([{ tool: "wait", signal: "s" }]);
    expect((await runtime.signal("s", "yes")).runIds).toEqual([signalled.runId]);
    expect((await resultOf(runtime, signalled)).text).toBe("Got: Got: Got: yes");
    await clock.advance(HOUR);
    expect((await resultOf(runtime, napping)).text).toBe("Got: Got: Got: The wait is over.");
  });

  test("a team's tasks are woken while another task keeps the team busy", async () => {
    const [held, woken] = [deferred(), [] as string[]];
    const model = scriptedModel(({ messages, tools }) => {
      const last = messages.at(-1);
      if (tools.some(({ name }) => name === "submit_review"))
        return last.role === "tool" ? "All done." : call("submit_review", { pass: true, feedback: "" });
      if (last.role === "tool") {
        woken.push(last.content);
        return "Done.";
      }
      const [, job] = /Do (\w+)\./.exec(String(last.content).split("Your task").at(-1)) ?? [];
      return job === "hold" ? call("hold") : job ? call("wait", { order: job }) : "All done.";
    });
    const tasks = ["s", "nap", "hold"].map((id) => ({ id, description: `Do ${id}.`, dependsOn: [] }));
    const team = defineTeam({
      name: "team",
      model,
      tools: [wait, tool("hold", () => held.promise, { timeoutMs: DAY })],
      planner: { tasks, finalGoalCheck: "" },
      roles: { critic: false },
    } as any);
    const { runtime, clock } = start(team);
    const run = await runtime.start(team, "go");
    await vi.waitFor(async () => expect((await runtime.get(run.id)).waits).toHaveLength(2));
    await runtime.signal("s", "yes");
    await vi.waitFor(() => expect(woken).toEqual(["yes"]));
    await clock.advance(HOUR);
    await vi.waitFor(() => expect(woken).toEqual(["yes", "The wait is over."]));
    held.resolve();
    expect(await run.result()).toMatchObject({ status: "completed" });
  });
});

test("a signal for the child of a failed run adds one entry to it, and is used once that is resumed", async () => {
  const clock = fakeClock(START);
  const model = scriptedModel(callThenEcho("hear"));
  const child = defineAgent({ name: "child", model, tools: [tool("hear", (_, ctx) => ctx.waitFor("news"))] });
  const run = async (_, flow) =>
    (await Promise.all([flow.agent(child, "go"), flow.sleep(1).then(() => flow.sleep(1))]))[0].text;
  const agents = [defineWorkflow({ name: "w", agents: [child], limits: { maxSteps: 2 }, run })];
  const { runtime, store } = setUp([], [], { agents, clock });
  const first = await runtime.run("w", "go");
  await clock.advance(1_000);
  expect((await resultOf(runtime, first)).reason).toBe("max_steps");

  await runtime.signal("news", "good");
  const heads = await store.heads([{ tenant: "default", sessionId: first.sessionId }]);
  for (let minutes = 0; minutes < 5; minutes++) await clock.advance(60_000);
  expect(await store.heads([{ tenant: "default", sessionId: first.sessionId }])).toEqual(heads);
  await (await runtime.resume(first.runId, { limits: { maxSteps: 3 } })).result();
  await clock.advance(1_000);
  expect((await resultOf(runtime, first)).text).toBe("Got: good");
});
