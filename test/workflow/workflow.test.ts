import { setTimeout as sleep } from "node:timers/promises";
import { agentTool, createRuntime, defineAgent, defineWorkflow, StepError } from "tsmanus";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { call, collect, deferred, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ANN, callThenEcho, DAY, HOUR, MANAGER, resultOf, START, storedJobs, viewOf } from "../waiting/support.js";

/** `deploy` closes the runtime, and starts one with another function on the same store. */
function scene(run, settings = {}, options: any = {}) {
  const [store, clock] = [options.store ?? memoryStore(), fakeClock(START)];
  const open = (code) => {
    const runtime = createRuntime({
      agents: [defineWorkflow({ name: "w", run: code, ...settings })],
      store,
      clock,
      ...options,
    });
    onTestFinished(() => runtime.close({ timeoutMs: 0 }));
    return runtime;
  };
  let runtime = open(run);
  const deploy = async (code = run) => {
    await runtime.close({ timeoutMs: 0 });
    runtime = open(code);
    return runtime;
  };
  return { runtime, deploy, store, clock };
}

function payer(rest = {}) {
  const paid: unknown[] = [];
  return { paid, pay: tool("pay", (input) => ({ receipt: paid.push(input) }), { effect: "external", ...rest }) };
}

const echo = defineAgent({ name: "echo", model: scriptedModel(({ messages }) => `Echo: ${messages[0].content}`) });

test("every kind of step runs once, through a new process at each wait", async () => {
  const { pay, paid } = payer({ approval: true });
  let rates = 0;
  const { runtime, deploy, clock } = scene(async (input, flow) => {
    const triage = await flow.agent(echo, input);
    const rate = await flow.step("rate", () => ++rates * 7);
    const { receipt } = await flow.tool(pay, { cents: 900 });
    await flow.sleep(HOUR);
    const bank = await flow.waitFor("bank");
    return { triage: triage.text, rate, receipt, bank, answer: await flow.ask("Happy?"), user: flow.user };
  });
  const parked = await runtime.as(ANN).run("w", "hello");
  const manager = (await deploy()).as(MANAGER);
  expect(
    (await (await manager.respond(parked.runId, parked.requests[0].id, { approve: true })).result()).waits,
  ).toMatchObject([{ tool: "sleep" }]);
  let ann = (await deploy()).as(ANN);
  await clock.advance(HOUR);
  expect((await resultOf(ann, parked)).waits).toMatchObject([{ signal: "bank" }]);
  const last = await deploy();
  await last.as({ ...ANN, roles: ["admin"] }).signal("bank", { ok: true });
  ann = last.as(ANN);
  const [question] = (await resultOf(ann, parked)).requests;
  const result = await (await ann.respond(parked.runId, question.id, { text: "42" })).result();
  expect(result.output).toEqual({
    triage: "Echo: hello",
    rate: 7,
    receipt: 1,
    bank: { ok: true },
    answer: "42",
    user: "ann",
  });
  expect([rates, paid]).toEqual([1, [{ cents: 900 }]]);
  expect((await ann.get(parked.runId)).steps).toBe(6);
});

test("it reports no tokens of its own, and its events name its steps", async () => {
  const { runtime } = scene(
    async (_, flow) => `${await flow.step("one", () => 1)} ${(await flow.tool(payer().pay, {})).receipt}`,
  );
  const run = await runtime.start("w", "go");
  const events = await collect(run.events());
  expect(events.map(({ type, name, tool }) => [type, name ?? tool].join(" ").trim())).toEqual([
    ...[
      "run.started",
      "step.finished one",
      "step.started pay",
      "tool.started pay",
      "tool.finished pay",
      "run.finished",
    ],
  ]);
  expect(await run.result()).toMatchObject({ text: "1 1", usage: { input: 0, output: 0 } });
});

test.each([
  ["123"],
  ['"quoted"'],
  ["null"],
  ["(no output)"],
  [""],
  ["plain"],
  [123],
  [null],
  [undefined],
  [false],
  [[{ a: "1" }]],
])("the value %j comes back as it was, from a step, a tool, a business key and a signal", async (value) => {
  const keyed = tool("t", () => value, { effect: "external", businessKey: () => "k" });
  let got: unknown;
  const { runtime } = scene(async (_, flow) => {
    got = [
      await flow.step("s", () => value),
      await flow.tool(keyed, {}),
      await flow.tool(keyed, {}),
      await flow.waitFor("s"),
    ];
  });
  await runtime.signal("s", value);
  expect((await runtime.run("w", "go")).status).toBe("completed");
  expect(got).toEqual([value, value, value, value]);
});

describe("input", () => {
  const input = z.object({
    order: z.string(),
    cents: z.int().default(5),
    on: z.string().transform((text) => text.length),
  });

  test("is checked before anything is stored, and may be a value or its JSON", async () => {
    const { runtime } = scene((given) => given, { input });
    for (const given of [{ order: "1", on: "abc" }, '{"order":"1","on":"abc"}'])
      expect((await runtime.run("w", given)).output).toEqual({ order: "1", cents: 5, on: 3 });
    await expect(runtime.run("w", { on: "x" })).rejects.toThrow(/does not fit the workflow "w": order/);
    await expect(runtime.run("w", "order 1")).rejects.toThrow("must be a JSON object");
    expect(await runtime.runs()).toHaveLength(2);
  });

  test("a chat message is refused", async () => {
    const run = await scene((_, flow) => flow.waitFor("s")).runtime.start("w", "go");
    await expect(run.send("Any news?")).rejects.toThrow("A workflow reads no messages");
  });

  test("is a tool's input where the workflow is an agent's tool, which may wait", async () => {
    const workflow = defineWorkflow({
      name: "w",
      input,
      run: async (given, flow) => ({ ...given, bank: await flow.waitFor("s") }),
    });
    const model = scriptedModel(callThenEcho("w", (order) => ({ order, on: "ab" })));
    const runtime = createRuntime({
      agents: [defineAgent({ name: "a", model, tools: [agentTool(workflow)] })],
      store: memoryStore(),
    });
    onTestFinished(() => runtime.close());
    const parked = await runtime.run("a", "7");
    await runtime.signal("s", true);
    expect((await resultOf(runtime, parked)).text).toBe('Got: {"order":"7","cents":5,"on":2,"bank":true}');
    expect(model.requests[0].tools[0].parameters.required).toEqual(["order", "on"]);
  });

  test("of a schedule on a signal has the payload", async () => {
    const { runtime } = scene((given) => given, { input: z.object({ shop: z.string(), signal: z.number() }) });
    await runtime.schedule({ agent: "w", input: { shop: "s" }, signal: "order" });
    const [runId] = (await runtime.signal("order", 5)).runIds;
    expect((await resultOf(runtime, { runId })).output).toEqual({ shop: "s", signal: 5 });
  });
});

describe("flow.tool", () => {
  const outcomeOf = (step) =>
    step.then(
      () => "ok",
      (error) => (error instanceof StepError ? error.outcome : error),
    );

  test("throws unless the call is ok, and obeys the policy", async () => {
    const strict = tool("strict", () => 1, { input: z.object({ n: z.int() }) });
    const tools = [
      strict,
      tool("no", (_, ctx) => ctx.refuse("No.")),
      tool("bad", () => Promise.reject(new Error("x"))),
      tool("checked", never),
      tool("unlisted", never),
    ];
    const policy = {
      allowTools: ["strict", "no", "bad", "checked"],
      check: ({ tool }) => (tool === "checked" ? "deny" : "allow"),
    };
    const { runtime } = scene(
      (_, flow) => Promise.all(tools.map((each) => outcomeOf(flow.tool(each, {})))),
      {},
      { policy },
    );
    expect((await runtime.run("w", "go")).output).toEqual(["invalid", "refused", "error", "denied", "denied"]);
  });

  test("after a crash is reconciled and not run again, while a plain step is", async () => {
    const ran: string[] = [];
    const hangOnce = (name) => () => (ran.push(name) <= 2 ? never() : name);
    const pay = tool("pay", hangOnce("pay"), {
      effect: "external",
      reconcile: () => ({ happened: true, result: "1042" }),
    });
    const { runtime, deploy } = scene((_, flow) =>
      Promise.all([flow.tool(pay, {}), flow.step("read", hangOnce("read"))]),
    );
    const { id } = await runtime.start("w", "go");
    await vi.waitFor(() => expect(ran).toHaveLength(2));
    expect((await (await (await deploy()).resume(id)).result()).output).toEqual(["1042", "read"]);
    expect(ran.sort()).toEqual(["pay", "read", "read"]);
  });

  test("an approval that expires, and a wait that times out, can be caught", async () => {
    const { pay, paid } = payer({ approval: true });
    const { runtime, clock } = scene((_, flow) =>
      Promise.all([flow.tool(pay, {}), flow.waitFor("s", { timeoutMs: HOUR })].map(outcomeOf)),
    );
    const parked = await runtime.run("w", "go");
    await clock.advance(DAY);
    expect([(await resultOf(runtime, parked)).output, paid]).toEqual([["denied", "refused"], []]);
  });
});

describe("steps side by side", () => {
  test.each([1, 2, 3, 4, 5, 6])("take the same path when the function runs again (seed %i)", async (seed) => {
    let state = seed;
    const random = (below) => {
      state = (Math.imul(state, 1103515245) + 12345) >>> 0;
      return (state >>> 8) % below;
    };
    const ran: string[] = [];
    const work = async ({ name }) => {
      ran.push(name);
      if (random(2)) await sleep(random(4));
      return name;
    };
    const act = tool("act", work, { effect: "external" });
    const orders: string[][] = [];
    const { runtime, deploy } = scene(async (_, flow) => {
      const order: string[] = [];
      const branch = async (id) => {
        for (let depth = 0; depth < 4; depth++) {
          for (let ticks = 0; ticks < id * 20; ticks++) await null;
          const name = `${id}.${depth}`;
          order.push(await ((id + depth) % 2 ? flow.tool(act, { name }) : flow.step(name, () => work({ name }))));
        }
      };
      await Promise.all([0, 1, 2, 3, 4].map(branch));
      orders.push(order);
      await flow.waitFor("s");
    });
    const parked = await runtime.run("w", "go");
    const next = await deploy();
    await next.signal("s");
    expect((await resultOf(next, parked)).status).toBe("completed");
    expect(orders[1]).toEqual(orders[0]);
    expect(ran.toSorted()).toEqual(orders[0].toSorted());
  });

  test("a wait ends while another step is still under way", async () => {
    const [held, seen] = [deferred(), [] as unknown[]];
    const { runtime, clock } = scene((_, flow) =>
      Promise.all([
        flow.step("slow", () => held.promise),
        ...[flow.waitFor("s"), flow.sleep(HOUR), flow.ask("?")].map((step) => step.then((value) => seen.push(value))),
      ]),
    );
    const run = await runtime.start("w", "go");
    await vi.waitFor(async () => expect(await runtime.get(run.id)).toMatchObject({ waits: [{}, {}], requests: [{}] }));
    await runtime.signal("s", "signal");
    await vi.waitFor(() => expect(seen).toEqual(["signal"]));
    await runtime.respond(run.id, (await runtime.requests())[0].id, { text: "answer" });
    await vi.waitFor(() => expect(seen).toHaveLength(2));
    await clock.advance(HOUR);
    await vi.waitFor(() => expect(seen).toEqual(["signal", "answer", undefined]));
    held.resolve();
    expect((await run.result()).status).toBe("completed");
  });

  test("a race drops the waits and approvals that lose it", async () => {
    const { pay, paid } = payer({ approval: true });
    const { runtime, clock, store } = scene((_, flow) =>
      Promise.race([flow.waitFor("s"), flow.tool(pay, {}), flow.sleep(HOUR).then(() => "late")]),
    );
    const parked = await runtime.run("w", "go");
    await clock.advance(HOUR);
    expect(await resultOf(runtime, parked)).toMatchObject({ status: "completed", text: "late", requests: [] });
    expect([paid, await storedJobs(store)]).toEqual([[], []]);
  });

  test("it does not complete while a call with effects is unsettled", async () => {
    const pay = tool("pay", (_, ctx) => ctx.waitFor("bank"), { effect: "external" });
    const { runtime, clock } = scene((_, flow) =>
      Promise.race([flow.tool(pay, {}), flow.sleep(HOUR).then(() => "late")]),
    );
    const parked = await runtime.run("w", "go");
    await clock.advance(HOUR);
    expect((await resultOf(runtime, parked)).status).toBe("waiting");
    await runtime.signal("bank", "paid");
    expect(await resultOf(runtime, parked)).toMatchObject({ status: "completed", text: "late" });
  });

  test.each(["completed", "failed"])("the waits that are left end meanwhile, before it has %s", async (status) => {
    const pay = tool("pay", (_, ctx) => ctx.waitFor("bank"), { effect: "external" });
    const { runtime, clock } = scene(async (_, flow) => {
      await Promise.race([flow.tool(pay, {}), flow.sleep(HOUR), flow.waitFor("other"), flow.waitFor("first")]);
      if (status === "failed") throw new Error("No.");
    });
    const parked = await runtime.run("w", "go");
    for (const name of ["first", "other"]) {
      await runtime.signal(name);
      await resultOf(runtime, parked);
    }
    // One that stayed would have the scheduler wake the run again and again.
    expect((await resultOf(runtime, parked)).waits).toHaveLength(2);
    await clock.advance(HOUR);
    expect((await resultOf(runtime, parked)).waits).toMatchObject([{ signal: "bank" }]);
    await runtime.signal("bank");
    expect((await resultOf(runtime, parked)).status).toBe(status);
  });

  test("1,000 at once run 256 at a time", async () => {
    let [now, most] = [0, 0];
    const work = async (index) => {
      most = Math.max(most, ++now);
      await sleep(1);
      now--;
      return index;
    };
    const { runtime } = scene(async (_, flow) =>
      (await Promise.all(Array.from({ length: 1_000 }, (_, index) => flow.step("s", () => work(index))))).at(-1),
    );
    expect([(await runtime.run("w", "go")).output, most]).toEqual([999, 256]);
  });
});

describe("a failure", () => {
  test("lets the calls under way finish, and a resume tries only the failed step again", async () => {
    let isDown = true;
    const paid: number[] = [];
    const slow = tool(
      "pay",
      async () => {
        await sleep(20);
        return paid.push(1);
      },
      { effect: "external" },
    );
    const { runtime } = scene((_, flow) =>
      Promise.all([
        flow.step("rate", async () => {
          await sleep(5);
          return isDown ? Promise.reject(new Error("db.internal is down")) : 7;
        }),
        flow.tool(slow, {}),
      ]),
    );
    const failed = await runtime.as(ANN).run("w", "go");
    expect(failed).toMatchObject({ status: "failed", reason: "workflow_error" });
    const events = await collect((await runtime.as(ANN).open(failed.runId)).events());
    expect(JSON.stringify([failed, events])).not.toContain("db.internal");
    expect((await runtime.as({ ...ANN, roles: ["admin"] }).get(failed.runId)).error.message).toBe(
      'The step "rate" ended as error: db.internal is down',
    );
    isDown = false;
    expect((await (await runtime.as(ANN).resume(failed.runId)).result()).output).toEqual([7, 1]);
    expect(paid).toEqual([1]);
  });

  test("that a later step has reacted to stands", async () => {
    let tries = 0;
    const { pay, paid } = payer();
    const { runtime } = scene((_, flow) =>
      flow
        .step("ship", () => Promise.reject(new Error(`try ${++tries}`)))
        .finally(() => flow.tool(pay, { back: true })),
    );
    const { runId } = await runtime.run("w", "go");
    expect((await (await runtime.resume(runId)).result()).error.message).toContain("try 1");
    expect([tries, paid.length]).toEqual([1, 1]);
  });

  test("of a child is its result, and its next attempt repeats no effect", async () => {
    let isDown = true;
    const { pay, paid } = payer();
    const model = scriptedModel(({ messages }) =>
      messages.length === 1 ? call("pay") : isDown ? Promise.reject(new Error("down")) : "Paid.",
    );
    const clerk = defineAgent({ name: "clerk", model, tools: [pay], limits: { modelRetries: 0 } });
    const { runtime } = scene(async (_, flow) => {
      const result = await flow.agent(clerk, "Pay.");
      if (result.status !== "completed") throw new Error(result.reason);
      return result.text;
    });
    const failed = await runtime.run("w", "go");
    expect(failed.error.message).toBe("model_error");
    isDown = false;
    expect([(await (await runtime.resume(failed.runId)).result()).text, paid.length]).toEqual(["Paid.", 1]);
  });

  test("at the limit of steps can be resumed with a higher one", async () => {
    const { runtime } = scene(
      async (_, flow) => {
        for (let index = 0; index < 5; index++) await flow.step("s", () => index);
      },
      { limits: { maxSteps: 3 } },
    );
    const { runId, reason } = await runtime.run("w", "go");
    expect(reason).toBe("max_steps");
    expect((await (await runtime.resume(runId, { limits: { maxSteps: 5 } })).result()).status).toBe("completed");
  });

  test.each([
    ["its signal", ({ runtime }) => runtime.signal("bank", "paid")],
    [
      "a person, after its timeout",
      async ({ runtime, clock }, run) => {
        await clock.advance(HOUR);
        const { requests } = await resultOf(runtime, run);
        expect(requests).toMatchObject([{ kind: "outcome" }]);
        await runtime.respond(run.runId, requests[0].id, { happened: true });
      },
    ],
  ])("comes only once a call that waits is settled, by %s", async (_, settle) => {
    let [asked, isDown] = [0, true];
    const execute = (_, ctx) => {
      asked++;
      return ctx.waitFor("bank", { timeoutMs: HOUR });
    };
    const refund = tool("refund", execute, { effect: "external" });
    const mail = async () => {
      await until(() => asked > 0);
      if (isDown) throw new Error("Down.");
    };
    const made = scene((_, flow) => Promise.all([flow.tool(refund, {}), flow.step("mail", mail)]));
    const { runtime } = made;
    const run = await runtime.run("w", "go");
    expect(run).toMatchObject({ status: "waiting", waits: [{ signal: "bank" }] });
    await settle(made, run);
    expect(await resultOf(runtime, run)).toMatchObject({ status: "failed", reason: "workflow_error" });
    isDown = false;
    expect((await (await runtime.resume(run.runId)).result()).status).toBe("completed");
    expect(asked).toBe(1);
  });

  test("at a limit also comes only once a call that waits is settled", async () => {
    let asked = 0;
    const execute = (_, ctx) => {
      asked++;
      return ctx.waitFor("bank", { timeoutMs: HOUR });
    };
    const refund = tool("refund", execute, { effect: "external" });
    const { runtime } = scene((_, flow) => Promise.all([flow.tool(refund, {}), flow.step("mail", () => "sent")]));
    const run = await runtime.run("w", "go", { limits: { maxSteps: 1 } });
    expect(run).toMatchObject({ status: "waiting", waits: [{ signal: "bank" }] });
    await runtime.signal("bank", "paid");
    expect(await resultOf(runtime, run)).toMatchObject({ reason: "max_steps" });
    const resumed = await runtime.resume(run.runId, { limits: { maxSteps: 2 } });
    expect(await resumed.result()).toMatchObject({ status: "completed", output: ["paid", "sent"] });
    expect(asked).toBe(1);
  });

  test("says so if a step begins inside another", async () => {
    const { runtime } = scene((_, flow) => flow.step("outer", () => flow.sleep(1)));
    expect((await runtime.run("w", "go")).error.message).toContain("A step cannot begin inside flow.step");
  });

  test("says so after an await too, and makes no call", async () => {
    const { pay, paid } = payer();
    const { runtime } = scene((_, flow) => flow.step("outer", () => sleep(1).then(() => flow.tool(pay, {}))));
    expect((await runtime.run("w", "go")).error?.message).toContain("A step cannot begin inside flow.step");
    expect(paid).toEqual([]);
  });
});

describe("a deploy that changes the steps", () => {
  const { pay, paid } = payer();
  const asker = defineAgent({
    name: "asker",
    model: scriptedModel(callThenEcho("wait")),
    tools: [tool("wait", (_, ctx) => ctx.waitFor("s"))],
  });
  const [a, b, child] = [
    (flow) => flow.step("a", () => 1),
    (flow) => flow.tool(pay, { n: 1 }),
    (flow) => flow.agent(asker, "x"),
  ];
  const inOrder =
    (...steps) =>
    async (_, flow) => {
      for (const step of steps) await step(flow);
    };

  test.each([
    [inOrder(b, a, child), 'Step 1 of this run is the step "a", but the workflow now asks for the tool "pay" there'],
    [
      inOrder(a, (flow) => flow.tool(pay, { n: 2 }), child),
      'Step 2 of this run is the tool "pay", but the workflow now gives it another input',
    ],
    [inOrder(a, b, b, child), 'Step 3 of this run is the agent "asker"'],
    [inOrder(a), "now returns before it"],
  ])("fails the run, runs nothing, and leaves it resumable (%#)", async (changed, message) => {
    paid.length = 0;
    const { runtime, deploy, store } = scene(inOrder(a, b, child), { agents: [asker] });
    const parked = await runtime.run("w", "go");
    const next = await deploy(changed);
    await next.signal("s");
    expect(await resultOf(next, parked)).toMatchObject({
      reason: "workflow_changed",
      error: { message: expect.stringContaining(message) },
    });
    expect(await storedJobs(store, "signal")).toHaveLength(1);
    expect((await (await (await deploy()).resume(parked.runId)).result()).status).toBe("completed");
    expect(paid).toEqual([{ n: 1 }]);
  });

  test("may add steps after those that have begun, and need not list its agents", async () => {
    const { runtime, deploy } = scene(inOrder(a, child));
    const parked = await runtime.run("w", "go");
    const next = await deploy(inOrder(a, child, a));
    await next.signal("s");
    expect((await resultOf(next, parked)).status).toBe("completed");
    expect((await next.get(parked.runId)).steps).toBe(3);
  });
});

test.each(["signal", "timer"])("waking 1,000 steps by a %s reads the journal once", async (by) => {
  const real = memoryStore();
  let read = 0;
  const store = viewOf(real, {
    read: (...args) =>
      real.read(...args).then((page) => {
        read += page.length;
        return page;
      }),
  });
  const { runtime, clock } = scene(
    async (_, flow) => {
      for (let index = 0; index < 1_000; index++) await flow.step("s", () => index);
      await (by === "signal" ? flow.waitFor("s") : flow.sleep(HOUR));
    },
    {},
    { store },
  );
  const parked = await runtime.run("w", "go");
  const [length] = await real.heads([{ tenant: "default", sessionId: parked.sessionId }]);
  read = 0;
  await (by === "signal" ? runtime.signal("s") : clock.advance(HOUR));
  expect((await resultOf(runtime, parked)).status).toBe("completed");
  expect(read).toBe(length);
});

test("a cancel aborts its steps and cancels its children", async () => {
  const signals: AbortSignal[] = [];
  const stuck = defineAgent({
    name: "stuck",
    model: scriptedModel([call("t")]),
    tools: [
      tool("t", (_, ctx) => {
        signals.push(ctx.signal);
        return never();
      }),
    ],
  });
  const { runtime, store } = scene((_, flow) =>
    Promise.all([
      flow.agent(stuck, "x"),
      flow.step("s", ({ signal }) => {
        signals.push(signal);
        return never();
      }),
    ]),
  );
  const run = await runtime.start("w", "go");
  await vi.waitFor(() => expect(signals).toHaveLength(2));
  await run.cancel();
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  expect((await store.listRuns({ limit: 9 })).map(({ summary }) => summary.status)).toEqual(["cancelled", "cancelled"]);
});
