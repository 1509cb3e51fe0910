import { agentTool, createRuntime, defineAgent, defineWorkflow } from "tsmanus";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { call, collect, deferred, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ANN, BANK, BOB, DAY, HOUR, MINUTE, resultOf, START, storedJobs } from "./support.js";

/** The agent repeats its input, or calls the tool that the input names. */
function scene(tools: any[] = [], start = START, options = {}) {
  const clock = fakeClock(start);
  const script = ({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "user" && tools.some(({ name }) => name === content) ? call(content) : `Got: ${content}`;
  };
  const made = setUp(script, tools, { clock, ...options });
  const ann = made.runtime.as(ANN);
  /** The user's runs, oldest first, once none is under way. */
  const runsAfter = async (ms, view = ann) => {
    await clock.advance(ms);
    for (const run of await view.runs({ limit: 1_000 })) await resultOf(view, run);
    return (await view.runs({ limit: 1_000 })).reverse();
  };
  return { ...made, clock, ann, runsAfter };
}

describe("a schedule", () => {
  test("with at starts one run, as its maker, and is then gone", async () => {
    const seen: any[] = [];
    const { runtime, runsAfter, store } = scene([
      tool("who", (_, { tenant, user, roles, context }) => seen.push({ tenant, user, roles, context })),
    ]);
    const ann = runtime.as({ ...ANN, roles: ["vip"] });
    const made = await ann.schedule({
      id: "r",
      agent: "a",
      input: "who",
      sessionId: "s1",
      at: new Date(START + HOUR),
      context: { n: 1 },
    });
    expect(made).toEqual({
      id: "r",
      user: "ann",
      agent: "a",
      input: "who",
      sessionId: "s1",
      at: START + HOUR,
      nextAt: START + HOUR,
    });
    expect(await ann.schedules()).toEqual([made]);
    expect(await runsAfter(HOUR - 1)).toEqual([]);
    expect(await runsAfter(1)).toMatchObject([{ sessionId: "s1", status: "completed" }]);
    expect(seen).toEqual([{ ...ANN, roles: ["vip"], context: { n: 1 } }]);
    expect(await runsAfter(DAY)).toHaveLength(1);
    expect(await storedJobs(store)).toEqual([]);
  });

  test("starts each occurrence once among five runtimes, and once after downtime", async () => {
    const { ann, another, runsAfter } = scene();
    for (let count = 0; count < 4; count++) another();
    await ann.schedule({ agent: "a", input: "audit", cron: "0 2 * * *", timeZone: "Asia/Shanghai" });
    expect((await runsAfter(6 * HOUR)).map(({ startedAt }) => new Date(startedAt).toISOString())).toEqual([
      "2027-01-04T18:00:00.000Z",
    ]);
    expect(await runsAfter(DAY)).toHaveLength(2);
    const runs = await runsAfter(10 * DAY + HOUR);
    expect(new Set(runs.map(({ sessionId }) => sessionId)).size).toBe(3);
    expect((await ann.schedules())[0].nextAt).toBe(Date.parse("2027-01-16T18:00Z"));
  });

  test.each([
    ["skips", "30 2 * * *", "2027-03-13T00:00Z", ["03-13T07:30", "03-14T07:00", "03-15T06:30"]],
    ["repeats", "30 1 * * *", "2027-11-06T00:00Z", ["11-06T05:30", "11-07T05:30", "11-08T06:30"]],
  ])("fires once on the day when daylight saving %s its time", async (_, cron, from, times) => {
    const { ann, runsAfter, clock } = scene([], Date.parse(from));
    await ann.schedule({ agent: "a", input: "x", cron, timeZone: "America/New_York" });
    for (let step = 0; step < 3 * 48; step++) await clock.advance(30 * MINUTE);
    expect((await runsAfter(0)).map(({ startedAt }) => new Date(startedAt).toISOString().slice(5, 16))).toEqual(times);
  });

  test("waits its turn in a busy session", async () => {
    const { ann, runsAfter } = scene([tool("ask", (_, ctx) => ctx.ask("Well?"))]);
    const { runId, requests } = await ann.run("a", "ask", { sessionId: "s" });
    await ann.schedule({ agent: "a", input: "remind", sessionId: "s", at: START + MINUTE });
    expect(await runsAfter(HOUR)).toHaveLength(1);
    await (await ann.respond(runId, requests[0].id, { text: "Yes" })).result();
    expect((await runsAfter(1_000)).map(({ text }) => text)).toEqual(["Got: Yes", "Got: remind"]);
  });

  test("is left for a runtime that has its agent", async () => {
    const { ann, runtime, another, runsAfter, clock, store } = scene();
    await ann.schedule({ agent: "a", input: "x", at: START + MINUTE });
    await runtime.close();
    another({ agents: [] });
    await clock.advance(HOUR);
    expect(await store.listRuns({ limit: 9 })).toEqual([]);
    expect(await runsAfter(1_000, another().as(ANN))).toHaveLength(1);
  });

  test("is replaced by its id, which is each user's own; an admin lists and removes anyone's", async () => {
    const { ann, runtime, runsAfter } = scene();
    const [bob, admin] = [runtime.as(BOB), runtime.as(BANK)];
    for (const [view, input] of [
      [ann, "old"],
      [ann, "new"],
      [bob, "bob's"],
    ] as const)
      await view.schedule({ id: "r", agent: "a", input, at: START + HOUR });
    expect((await ann.schedules()).map(({ input }) => input)).toEqual(["new"]);
    expect(await admin.schedules()).toHaveLength(2);
    expect(await runtime.as({ ...BANK, tenant: "other" }).schedules()).toEqual([]);
    await expect(ann.unschedule("r", { user: "bob" })).rejects.toMatchObject({ code: "forbidden" });
    expect([await admin.unschedule("r", { user: "bob" }), await bob.unschedule("r")]).toEqual([true, false]);
    expect((await runsAfter(HOUR, admin)).map(({ text }) => text)).toEqual(["Got: new"]);
  });

  test("that is made again with the same cron keeps an occurrence that fell due meanwhile", async () => {
    const { ann, runtime, clock } = scene([], START, { recover: false });
    const hourly = { id: "r", agent: "a", input: "old", cron: "0 * * * *" };
    await ann.schedule(hourly);
    await clock.advance(90 * MINUTE);
    expect((await ann.schedule({ ...hourly, input: "new" })).nextAt).toBe(START + HOUR);
    const [run] = (await runtime.recover()).resumed;
    expect((await run.result()).text).toBe("Got: new");
    expect((await ann.schedule({ ...hourly, cron: "0 0 * * *", timeZone: "UTC" })).nextAt).toBe(START + 12 * HOUR);
  });

  test("cannot speak in another user's session, even one that they begin later", async () => {
    const { ann, runtime, runsAfter } = scene();
    const bob = runtime.as(BOB);
    await ann.schedule({ agent: "a", input: "x", sessionId: "s", at: START + HOUR });
    await bob.run("a", "mine", { sessionId: "s" });
    await expect(ann.schedule({ agent: "a", input: "x", sessionId: "s", at: START })).rejects.toMatchObject({
      code: "forbidden",
    });
    expect(await runsAfter(DAY)).toEqual([]);
    const [failed] = await ann.schedules();
    expect([failed.error, failed.nextAt]).toEqual([expect.stringContaining("another user's"), undefined]);
  });

  test("on a signal starts a run for each, an early one too, unless a run waits for it", async () => {
    const { ann, runtime, runsAfter } = scene([tool("wait", (_, ctx) => ctx.waitFor("order"))]);
    const bank = runtime.as(BANK);
    await bank.signal("order", { id: 1 });
    await runsAfter(HOUR);
    await ann.schedule({ agent: "a", input: "Handle it.", signal: "order" });
    await runsAfter(0);
    expect((await runsAfter(1_000)).map(({ text }) => text)).toEqual([
      expect.stringMatching(/^Got: Handle it\.\n\n.*"order".*\n\{"id":1\}$/),
    ]);
    await ann.run("a", "wait");
    await bank.signal("order", 2);
    expect((await bank.signal("order", 3)).runIds.length).toBeGreaterThan(0);
    expect((await runsAfter(MINUTE)).map(({ text }) => text.at(-1))).toEqual(["}", "2", "3"]);
    expect(await ann.schedules()).toHaveLength(1);
  });

  test("on a signal starts a run at once for each of many that come together", async () => {
    const { runtime } = scene();
    await runtime.schedule({ agent: "a", input: "Look.", signal: "order" });
    await Promise.all(Array.from({ length: 150 }, (_, index) => runtime.signal("order", index)));
    expect(await runtime.runs({ limit: 1_000 })).toHaveLength(150);
  });

  test("a user may have 100, however many requests come together", async () => {
    const { ann, runtime } = scene();
    const add = (view, id) => view.schedule({ id: `s${id}`, agent: "a", input: "x", cron: "@daily" });
    const outcomes = await Promise.allSettled(Array.from({ length: 110 }, (_, id) => add(ann, id)));
    expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(100);
    await expect(add(ann, 200)).rejects.toThrow("a user may have 100 schedules");
    await add(ann, 0);
    await add(runtime.as(BOB), 0);
  });

  test.each([
    [{}, /exactly one of at, cron and signal/],
    [{ at: START, cron: "@daily" }, /exactly one/],
    [{ at: 60_000 }, /such as Date.now\(\) \+ 60_000/],
    [{ at: START / 1_000 }, /milliseconds since 1970/],
    [{ at: "2027-01-05" }, /at of schedule must be a Date/],
    [{ at: new Date("soon") }, /Invalid Date/],
    [{ at: START, timeZone: "UTC" }, /only for a schedule with cron/],
    [{ cron: "every day" }, /cannot be read/],
    [{ cron: "2027-02-01T00:00:00" }, /must be a pattern/],
    [{ cron: "0 0 31 2 *" }, /no time that will come/],
    [{ cron: "@daily", timeZone: "Beijing" }, /IANA name/],
    [{ cron: "@daily", timezone: "UTC" }, /not a setting/],
    [{ at: START, agent: "b" }, /no agent named "b"/],
    [{ at: START, agent: undefined }, /needs an agent/],
    [{ at: START, input: " " }, /input is empty/],
    [{ at: START, input: "x".repeat(100_001) }, /may have 100000 characters/],
  ])("that is wrong is refused (%#)", async (given, message) => {
    await expect(scene().ann.schedule({ agent: "a", input: "x", ...given } as any)).rejects.toThrow(message);
  });
});

test("a schedule that gives text to a workflow with a schema is refused, or gets an error at its signal", async () => {
  const plan = tool("plan", (_, ctx) => ctx.schedule({ input: "Text.", signal: "order" }), { effect: "write" });
  const flow = defineWorkflow({ name: "flow", input: z.object({}), run: (_, { tool }) => tool(plan, {}) });
  const clock = fakeClock(START);
  const runtime = createRuntime({ agents: [flow], store: memoryStore(), clock });
  onTestFinished(() => runtime.close());
  await expect(runtime.schedule({ agent: flow, input: "Text.", signal: "order" })).rejects.toThrow("takes an object");
  await runtime.run(flow, {});
  await runtime.signal("order", 1);
  await clock.advance(MINUTE);
  expect(await runtime.schedules()).toMatchObject([{ error: expect.stringContaining("takes an object") }]);
});

describe("ctx.schedule", () => {
  const remind = (then = () => "Set.") =>
    tool(
      "remind",
      (_, ctx) => {
        ctx.schedule({ input: "Friday", at: START + DAY });
        return then();
      },
      { cache: true },
    );

  test("is stored in the write of the result, for the same agent, session and user", async () => {
    const { ann, runsAfter, store } = scene([remind()]);
    const append = store.append.bind(store);
    const withJobs: string[] = [];
    store.append = (write) => {
      if (write.jobs) withJobs.push(write.entries.at(-1).type);
      return append(write);
    };
    for (const sessionId of ["s1", "s2"]) await ann.run("a", "remind", { sessionId });
    expect(withJobs).toEqual(["tool.finished", "tool.finished"]);
    const runs = (await runsAfter(DAY)).slice(2);
    expect(runs.map(({ sessionId, text }) => [sessionId, text]).sort()).toEqual([
      ["s1", "Got: Friday"],
      ["s2", "Got: Friday"],
    ]);
  });

  test("is dropped with an attempt that throws", async () => {
    let tries = 0;
    const { ann } = scene([remind(() => (++tries < 3 ? Promise.reject(new Error("down")) : "Set.") as any)]);
    await ann.run("a", "remind");
    expect([tries, (await ann.schedules()).length]).toEqual([3, 1]);
  });

  test("in a child is for the agent and the session that the user knows", async () => {
    const helper = defineAgent({ name: "helper", model: scriptedModel([call("remind"), "Set."]), tools: [remind()] });
    const { runtime } = setUp([call("helper", { task: "x" }), "Done."], [agentTool(helper)]);
    await runtime.run("a", "go", { sessionId: "s" });
    expect(await runtime.schedules()).toMatchObject([{ agent: "a", sessionId: "s" }]);
  });

  test("past the limit tells the model that nothing was scheduled", async () => {
    const { ann } = scene([{ ...remind(), effect: "write", cache: undefined }]);
    for (let count = 0; count < 100; count++) await ann.schedule({ agent: "a", input: "x", cron: "@daily" });
    expect((await ann.run("a", "remind")).text).toContain(
      "nothing was saved or scheduled: a user may have 100 schedules",
    );
  });
});

describe("retention", () => {
  async function filled() {
    const made = scene([], START, { notify: () => Promise.reject(new Error("secret host")) });
    for (const identity of [ANN, BOB]) {
      const view = made.runtime.as(identity);
      await view.run("a", "hello", { sessionId: identity.user });
      await view.schedule({ id: "own", agent: "a", input: "x", sessionId: identity.user, at: START + 90 * DAY });
      await view.schedule({ id: "free", agent: "a", input: "x", at: START + 90 * DAY });
    }
    await made.runtime.as(BANK).signal("early", "payload", { idempotencyKey: "k" });
    const left = async () =>
      (await storedJobs(made.store)).map(({ kind, user, data }) => `${user} ${data.id ?? kind}`).sort();
    return { ...made, left };
  }

  test("erasing covers a session's, a user's and a tenant's", async () => {
    const { ann, runtime, left } = await filled();
    await ann.erase({ sessionId: "bob" });
    expect(await left()).toHaveLength(8);
    await ann.erase({ sessionId: "ann" });
    expect((await left()).filter((each) => each.startsWith("ann"))).toEqual(["ann free"]);
    await ann.erase({ user: "ann" });
    expect(await left()).toEqual(["bank signal", "bob free", "bob notice", "bob own", "undefined signal"]);
    await runtime.erase({ tenant: "acme" });
    expect(await left()).toEqual([]);
  });

  test("an export has them, and only an admin's has a notice's error", async () => {
    const { ann, runtime } = await filled();
    const jobsIn = async (lines) =>
      (await collect(lines)).map((line) => JSON.parse(line)).filter(({ kind }) => kind !== "entry");
    const own = await jobsIn(ann.export({ user: "ann" }));
    expect(own.map(({ kind }) => kind).sort()).toEqual(["notice", "schedule", "schedule", "spending"]);
    expect(JSON.stringify(own)).not.toContain("secret host");
    const all = await jobsIn(runtime.as(BANK).export({ tenant: "acme" }));
    expect(all).toContainEqual(expect.objectContaining({ kind: "signal", name: "early", payload: "payload" }));
    expect(all).toContainEqual(expect.objectContaining({ kind: "notice", error: "secret host" }));
  });

  test("prune keeps a session that a schedule will go on in", async () => {
    const { ann, runtime, clock } = await filled();
    await ann.unschedule("own");
    await clock.advance(40 * DAY);
    expect((await runtime.prune({ olderThanMs: 30 * DAY })).sessions).toBe(1);
    expect(await runtime.as(BOB).runs()).toHaveLength(1);
  });
});

describe("the schedule of a call that was interrupted", () => {
  const remind = (ctx) => ctx.schedule({ input: "Remind.", at: START + DAY });

  test.each([true, false])("is made by its reconcile, if the call happened: %s", async (happened) => {
    const reconcile = (_, ctx) => remind(ctx) && { happened };
    const book = tool("book", () => Promise.reject(new Error("reset")), { effect: "external", reconcile });
    const { runtime } = setUp([call("book"), "Done."], [book], { clock: fakeClock(START) });
    await runtime.run("a", "Book.");
    expect(await runtime.schedules()).toHaveLength(Number(happened));
  });

  test("is stored with a result that comes late", async () => {
    const [started, release, clock] = [deferred(), deferred(), fakeClock(START)];
    const execute = async (_, ctx) => started.resolve() ?? (await release.promise) ?? remind(ctx);
    const { runtime } = setUp([call("book"), "Done."], [tool("book", execute, { effect: "external" })], { clock });
    const run = await runtime.start("a", "Book.");
    await started.promise;
    await clock.advance(30_000);
    expect((await run.result()).requests).toMatchObject([{ kind: "outcome" }]);
    release.resolve();
    await until(async () => expect(await runtime.schedules()).toMatchObject([{ input: "Remind." }]));
  });
});
