import { setTimeout as sleep } from "node:timers/promises";
import { agentTool, defineAgent } from "tsmanus";
import { fakeClock, scriptedModel } from "tsmanus/testing";
import { describe, expect, test } from "vitest";
import { call, calls, collect, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { movesOf, pass, planOf, reject, scriptedTeam, seen, setUpTeam, submit } from "./support.js";

function payments(rest = {}) {
  const paid: unknown[] = [];
  return { paid, pay: tool("pay", (input) => `receipt ${paid.push(input)}`, { effect: "external", ...rest }) };
}

/** An agent that calls `pay` and answers with the result. */
function clerk(pay) {
  const model = scriptedModel((request) => seen(request).result ?? call("pay", { order: seen(request).brief }));
  return defineAgent({ name: "clerk", model, tools: [pay] });
}

describe("an external call", () => {
  test("is made once across a retry, a revision, a fresh worker and a new plan, with one approval", async () => {
    const { paid, pay } = payments({ approval: true });
    let failures = 1;
    const inputs = [
      { order: 1, cents: 5 },
      { cents: 5, order: 1 },
    ];
    const { runtime, briefs, models } = setUpTeam({
      tools: [pay],
      orchestrator: [submit({ a: [] }), submit({ b: [] })],
      worker: ({ result }) =>
        result ? (failures-- > 0 ? new Error("broken") : result) : call("pay", inputs.reverse()[0]),
      critic: [reject("1"), reject("2"), reject("3"), pass],
    });
    const { runId, requests } = await runtime.run("team", "Go");
    expect(await (await runtime.respond(runId, requests[0].id, { approve: true })).result()).toMatchObject({
      status: "completed",
    });
    expect(paid).toHaveLength(1);
    for (const brief of [...briefs("a").slice(1), ...briefs("b")])
      expect(brief).toMatch(/already made.*\n- pay .*receipt 1/);
    expect(seen(models.worker.requests.at(-1)).result).toMatch(/not made again.*receipt 1/);
  });

  test("is made again with other input, or where the earlier one was refused", async () => {
    const made: number[] = [];
    const pay = tool("pay", ({ order }, ctx) => (made.push(order) === 2 ? ctx.refuse("later") : "ok"), {
      effect: "external",
    });
    const orders = (...list) => calls(...list.map((order) => ["pay", { order }]));
    const worker = [orders(1, 2), new Error("broken"), orders(1, 2, 3), "done"];
    await setUpTeam({ planner: planOf({ a: [] }), tools: [pay], worker }).runtime.run("team", "Go");
    expect(made).toEqual([1, 2, 2, 3]);
  });

  test("is seen through by a task that times out", async () => {
    let made = 0;
    const pay = tool("pay", () => sleep(1_500, `receipt ${++made}`), { effect: "external" });
    const worker = ({ result }) => result ?? call("pay");
    const { runtime, briefs } = setUpTeam({ planner: planOf({ a: [] }), tools: [pay], worker, taskTimeoutMs: 1_000 });
    expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    expect([made, briefs("a")[1]]).toEqual([1, expect.stringMatching(/task_timeout.*done: "receipt 1"/s)]);
  });

  test("with an unknown outcome is settled at the root, which learns of a late result and of a conflict", async () => {
    const late = [deferred<string>(), deferred<string>()];
    const pay = tool("pay", ({ id }) => late[id].promise, { effect: "external", timeoutMs: 10 });
    const worker = ({ task, result }) => result ?? call("pay", { id: task });
    const { runtime } = setUpTeam({ planner: planOf({ 0: [], 1: [] }), tools: [pay], worker });
    const { runId, requests } = await runtime.run("team", "Go");
    expect(requests).toMatchObject([{ kind: "outcome" }, { kind: "outcome" }]);
    late[0].resolve("receipt");
    await until(async () =>
      expect((await runtime.requests()).map((each: any) => each.late?.output)).toContain("receipt"),
    );
    await runtime.respond(runId, requests[0].id, { happened: true });
    const run = await runtime.respond(runId, requests[1].id, { happened: false });
    expect(await run.result()).toMatchObject({ status: "completed" });
    late[1].resolve("receipt");
    const conflict = { tool: "pay", happened: true, callId: `${requests[1].origin!.runId}:1.1` };
    await until(async () => expect((await runtime.get(runId)).conflicts).toEqual([conflict]));
  });

  test("that waits for another run's business key goes on when that is settled", async () => {
    const pay = tool("pay", () => Promise.reject(new Error("reset")), {
      effect: "external",
      businessKey: () => "order 1",
    });
    const worker = ({ result }) => result ?? call("pay");
    const { runtime } = setUpTeam({ planner: planOf({ a: [] }), tools: [pay], worker });
    const first = await runtime.run("team", "Go");
    const second = await runtime.run("team", "Go");
    expect(second).toMatchObject({ status: "waiting", requests: [] });
    await runtime.respond(first.runId, first.requests[0].id, { happened: true, result: "receipt" });
    await until(async () => expect((await runtime.get(second.runId)).status).toBe("completed"), 5_000);
  });
});

describe("an approval two levels down", () => {
  function nested(options = {}, settings = {}) {
    const { paid, pay } = payments({ approval: true });
    const worker = ({ task, result }) => (task === "a" ? (result ?? call("clerk", { task: "1042" })) : `${task} done`);
    const planner = planOf({ a: [], b: [], c: ["b"], d: ["a"] });
    return { paid, ...setUpTeam({ planner, tools: [agentTool(clerk(pay))], worker, ...settings }, options) };
  }
  const [ann, boss] = [
    { tenant: "t", user: "ann" },
    { tenant: "t", user: "boss", roles: ["approver"] },
  ];

  test("surfaces at the root, lets other tasks go on, and survives a restart", async () => {
    const { runtime, another, paid, briefs } = nested({}, { concurrency: 1 });
    const run = await runtime.as(ann).start("team", "Go");
    const before = await collect(run.events());
    expect(["a", "c", "d"].map((id) => movesOf(before, id))).toEqual([
      ["running", "waiting"],
      ["running", "completed"],
      [],
    ]);
    await runtime.close();
    const next = another();
    const requests = await next.as(boss).requests();
    expect(requests).toMatchObject([
      { runId: run.id, tool: "pay", input: { order: "1042" }, origin: { agent: "clerk", taskId: "a" } },
    ]);
    await expect(next.as(ann).respond(run.id, requests[0].id, { approve: true })).rejects.toMatchObject({
      code: "forbidden",
    });
    const clicks = await Promise.allSettled(
      [next, another()].map((each) => each.as(boss).respond(run.id, requests[0].id, { approve: true })),
    );
    expect(clicks.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    const opened = await next.as(ann).open(run.id);
    expect(await opened.result()).toMatchObject({ status: "completed" });
    expect([paid.length, briefs("c").length]).toEqual([1, 1]);
    const answers = (await collect(opened.events())).filter(({ type }) => type === "request.answered");
    expect(answers).toMatchObject([{ by: "boss" }]);
  });

  test("is answered while other tasks still run, by the id that its event gives", async () => {
    const dStarted = deferred();
    const worker = ({ task, result }) => {
      if (task === "d") dStarted.resolve();
      return task === "a" ? (result ?? call("clerk", { task: "1042" })) : dStarted.promise.then(() => "done");
    };
    const { runtime, paid } = nested({}, { worker });
    const run = await runtime.start("team", "Go");
    for await (const event of run.events()) {
      if (event.type === "request.opened")
        await runtime.respond(event.request.runId, event.request.id, { approve: true });
    }
    expect([(await run.result()).status, paid.length]).toEqual(["completed", 1]);
  });

  test("is denied when it expires", async () => {
    const clock = fakeClock();
    const { runtime, paid, briefs } = nested({ clock, policy: { approvalTtlMs: 1_000 } });
    const { runId } = await runtime.run("team", "Go");
    await clock.advance(1_000);
    await runtime.recover();
    expect(await (await runtime.open(runId)).result()).toMatchObject({ status: "completed" });
    expect([paid, briefs("d")[0]]).toEqual([[], expect.stringContaining("expired")]);
  });

  test("is closed by a cancel", async () => {
    const { runtime, store } = nested();
    const run = await runtime.start("team", "Go");
    const { requests } = await run.result();
    await run.cancel();
    await expect(runtime.respond(run.id, requests[0].id, { approve: true })).rejects.toMatchObject({
      code: "request_closed",
    });
    expect(await store.listRuns({ status: "waiting", limit: 9 })).toEqual([]);
  });
});

test.each(["here", "elsewhere"])(
  "a cancel from %s reaches every child, and the next run is told what had happened",
  async (where) => {
    const signals: AbortSignal[] = [];
    const hang = (signal) => signals.push(signal) && never();
    const pay = tool("pay", (_, ctx) => hang(ctx.signal), { effect: "external" });
    const { runtime, another, store, models } = setUpTeam({
      orchestrator: [submit({ a: [], b: [], c: ["a"] }), new Error("enough")],
      tools: [agentTool(clerk(pay))],
      worker: ({ task, signal }) => (task === "a" ? call("clerk", { task: "1042" }) : hang(signal)),
    });
    const run = await runtime.start("team", "Go");
    await until(() => expect(signals).toHaveLength(2));
    await (await (where === "here" ? runtime : another()).open(run.id)).cancel();
    const statuses = (await store.listRuns({ limit: 9 })).map(({ summary }) => summary.status);
    expect(statuses.sort()).toEqual(["cancelled", "cancelled", "cancelled", "cancelled", "completed"]);
    await until(() => expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]), 5_000);
    const events = await collect(run.events());
    expect(["a", "b", "c"].map((id) => movesOf(events, id).at(-1))).toEqual(Array(3).fill("cancelled"));
    await runtime.run("team", "Again", { sessionId: run.sessionId });
    expect(seen(models.orchestrator.requests[1]).brief).toMatch(/pay .*1042.* outcome unknown/);
  },
);

describe("one token budget", () => {
  const usage = { input: 90, output: 10 };

  test("covers the tree, and a resume with more goes on in the same children", async () => {
    const { runtime, models, briefs } = setUpTeam({
      planner: planOf({ a: [], b: [] }),
      tools: [tool("look", (_, { callId }) => callId)],
      critic: false,
      worker: ({ request }) => ({ ...(request.messages.length < 9 ? call("look") : { text: "done" }), usage }),
      coordinator: [
        { ...pass, usage },
        { text: "The answer.", usage },
      ],
    });
    const failed = await runtime.run("team", "Go", { limits: { tokenBudget: 400 } });
    expect(failed).toMatchObject({
      status: "failed",
      reason: "token_budget",
      usage: { input: 90 * models.worker.requests.length },
    });
    expect(models.worker.requests.length).toBeLessThanOrEqual(5);
    const run = await runtime.resume(failed.runId, { limits: { tokenBudget: 5_000 } });
    expect(await run.result()).toMatchObject({ status: "completed", usage: { input: 12 * 90, output: 12 * 10 } });
    expect(briefs("a")).toHaveLength(1);
  });

  test("cuts streams that only together are too long", async () => {
    const worker = ({ request }) => {
      request.onDelta("reasoning", "很".repeat(400));
      return request.signal.aborted ? "" : sleep(200, "done");
    };
    const { runtime } = setUpTeam({
      planner: planOf({ a: [], b: [], c: [], d: [] }),
      worker,
      limits: { tokenBudget: 1_000 },
    });
    const run = await runtime.start("team", "Go");
    const replies = (await collect(run.events())).filter(({ type }) => type === "model.replied");
    expect([(await run.result()).reason, replies.length < 4]).toEqual(["token_budget", true]);
  });
});

test("close lets a child's call finish, and another runtime goes on from there", async () => {
  const [begun, done] = [deferred(), deferred<string>()];
  let made = 0;
  const pay = tool("pay", () => (++made && begun.resolve()) ?? done.promise, { effect: "external" });
  const worker = ({ result }) => result ?? call("clerk", { task: "1042" });
  const { runtime, another } = setUpTeam({ planner: planOf({ a: [] }), tools: [agentTool(clerk(pay))], worker });
  const run = await runtime.start("team", "Go");
  await begun.promise;
  const closed = runtime.close();
  await sleep(20);
  done.resolve("receipt");
  await closed;
  const { resumed } = await another().recover();
  expect(resumed.map(({ id }) => id)).toEqual([run.id]);
  expect([(await resumed[0].result()).status, made]).toEqual(["completed", 1]);
});

describe("an agent as a tool", () => {
  test("runs beside its twin, as the same user, and its tokens are its parent's", async () => {
    const both = deferred();
    const callers: unknown[] = [];
    const pay = tool("pay", async ({ order }, { user, context, root }) => {
      if (callers.push([user, context.shop, root.runId]) === 2) both.resolve();
      await both.promise;
      return `paid ${order}`;
    });
    const { runtime, results } = setUp(
      [calls(["clerk", { task: "1" }], ["clerk", { task: "2" }]), "Done"],
      [agentTool(clerk(pay))],
    );
    const run = await runtime.as({ tenant: "t", user: "ann" }).start("a", "Go", { context: { shop: 7 } });
    const replies = (await collect(run.events())).filter(({ type }) => type === "model.replied");
    expect([results(), callers]).toEqual([["paid 1", "paid 2"], Array(2).fill(["ann", 7, run.id])]);
    expect([replies.length, (await run.result()).usage.input]).toEqual([
      6,
      replies.reduce((sum, { usage }) => sum + usage.input, 0),
    ]);
  });

  test("tells of its failure and its effects, which a second call does not repeat", async () => {
    const { paid, pay } = payments();
    const helper = defineAgent({
      name: "clerk",
      tools: [pay],
      model: scriptedModel([call("pay"), new Error("down"), call("pay"), "Paid"]),
    });
    const ask = call("clerk", { task: "Pay" });
    const { runtime, results } = setUp([ask, ask, "Done"], [agentTool(helper)]);
    await runtime.run("a", "Go");
    expect([paid.length, results()]).toEqual([1, [expect.stringMatching(/did not finish. down.*receipt 1/s), "Paid"]]);
  });

  test("that may only read cannot write through another agent", async () => {
    const { paid, pay } = payments();
    const model = scriptedModel((request) => seen(request).result ?? call("clerk", { task: "1" }));
    const middle = defineAgent({ name: "middle", model, tools: [agentTool(clerk(pay))] });
    const { runtime, results } = setUp(
      [call("middle", { task: "Go" }), "Done"],
      [agentTool(middle, { readOnly: true })],
    );
    await runtime.run("a", "Go");
    expect([paid, results()]).toEqual([[], [expect.stringContaining("only read")]]);
  });

  test("may be a team, whose approvals surface too", async () => {
    const { paid, pay } = payments({ approval: true });
    const { team } = scriptedTeam({
      planner: planOf({ a: [] }),
      tools: [pay],
      worker: ({ result }) => result ?? call("pay"),
    });
    const { runtime, results } = setUp([call("team", { task: "Go" }), "Done"], [agentTool(team)]);
    const { runId, requests } = await runtime.run("a", "Go");
    await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
    expect([paid.length, results()]).toEqual([1, ["The answer."]]);
  });
});
