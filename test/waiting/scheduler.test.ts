import { fakeClock, memoryStore } from "tsmanus/testing";
import { expect, test, vi } from "vitest";
import { deferred, never, setUp, tool } from "../support/runtime.js";
import { callThenEcho, DAY, HOUR, resultOf, START } from "./support.js";

const nap = tool("nap", ({ order }, ctx) => ctx.sleep(Number(order)));

test("an embedded runtime takes over an orphan and expires an approval by itself, unless recover is false", async () => {
  const clock = fakeClock(START);
  let hangs = true;
  const work = tool("t", ({ order }) => (hangs ? never() : order), { approval: ({ order }) => order === "ask" });
  const { runtime, another, store } = setUp(callThenEcho("t"), [work], { clock });
  const [asking, orphan] = [await runtime.run("a", "ask"), { runId: (await runtime.start("a", "go")).id }];
  await runtime.close({ timeoutMs: 0 });
  hangs = false;
  const statuses = async () =>
    (await store.listRuns({ limit: 2 })).map(({ summary, owner }) => [summary.status, owner]);
  another({ recover: false });
  another({ agents: [] });
  await clock.advance(2 * DAY);
  expect(await statuses()).toEqual([
    ["running", undefined],
    ["waiting", undefined],
  ]);
  const next = another();
  await clock.advance(1_000);
  expect((await resultOf(next, orphan)).text).toBe("Got: go");
  expect((await resultOf(next, asking)).text).toContain("expired");
});

test("an idle sweep is one query, whatever waits or is finished", async () => {
  const clock = fakeClock(START);
  const real = memoryStore();
  const asked: string[] = [];
  const counting = (target) =>
    new Proxy(target, {
      get: (_, name) =>
        name === "jobs"
          ? counting(real.jobs)
          : (...args) => {
              asked.push(String(name));
              return target[name](...args);
            },
    });
  const { runtime } = setUp(callThenEcho("nap"), [nap], {
    clock,
    store: counting(real),
  });
  for (const ms of [0, DAY, 2 * DAY]) await runtime.run("a", String(ms));
  await runtime.schedule({ agent: "a", input: "0", at: START + DAY });
  await runtime.signal("kept");
  await clock.advance(1_000);
  asked.length = 0;
  for (let count = 0; count < 3; count++) await clock.advance(1_000);
  expect(asked).toEqual(["pending", "pending", "pending"]);
});

test("runs that fall due together keep to the limits, and each tenant gets its turn", async () => {
  const clock = fakeClock(START);
  const gate = deferred();
  const woken: string[] = [];
  const script = async ({ messages }) => {
    if (messages.at(-1).role !== "tool")
      return { calls: [{ name: "nap", input: { order: messages[0].content.split(" ")[1] } }] };
    woken.push(messages[0].content.split(" ")[0]);
    await gate.promise;
    return "Up.";
  };
  const { runtime, store } = setUp(script, [nap], {
    clock,
    recover: { maxRuns: 8, maxRunsPerTenant: 5 },
    agent: { limits: { modelIdleMs: DAY } },
  });
  for (const [tenant, count, ms] of [
    ["big", 40, HOUR],
    ["small", 2, HOUR + 1],
    ["later", 2, 2 * HOUR],
  ] as const)
    for (let index = 0; index < count; index++) await runtime.as({ tenant, user: "u" }).run("a", `${tenant} ${ms}`);
  const counts = () => ["big", "small", "later"].map((tenant) => woken.filter((each) => each === tenant).length);
  await clock.advance(HOUR + 1);
  await vi.waitFor(() => expect(counts()).toEqual([5, 2, 0]));
  await clock.advance(HOUR);
  await vi.waitFor(() => expect(counts()).toEqual([5, 2, 1]));
  gate.resolve();
  await vi.waitFor(
    async () => {
      await clock.advance(50);
      expect(await store.listRuns({ status: "completed", limit: 100 })).toHaveLength(44);
    },
    { interval: 1, timeout: 20_000 },
  );
  expect(counts()).toEqual([40, 2, 2]);
});

test.each([1, 2, 3, 4, 5])("nothing fires early, late or twice, on three runtimes (seed %i)", async (seed) => {
  let state = seed;
  const random = (below) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return (state >>> 8) % below;
  };
  const clock = fakeClock(START);
  const fired: string[] = [];
  const script = ({ messages }) => {
    const [name, ms] = messages[0].content.split(" ");
    if (ms && messages.length === 1) return { calls: [{ name: "nap", input: { order: ms } }] };
    fired.push(name);
    return "Done.";
  };
  const { runtime, another, store } = setUp(script, [nap], { clock });
  const runtimes = [runtime, another(), another()];
  const dueAt = new Map<string, number>();
  for (let round = 0; round < 60; round++) {
    const [at, ms, name] = [random(3), 1 + random(HOUR), `n${round}`];
    const action = random(5);
    if (action < 2) await runtimes[at].run("a", `${name} ${ms}`);
    else if (action < 4) await runtimes[at].schedule({ id: name, agent: "a", input: name, at: clock.now() + ms });
    else await runtimes.splice(at, 1, another())[0].close();
    if (action < 4) dueAt.set(name, clock.now() + ms);
    await clock.advance(1_000 + random(HOUR / 4));
    for (const { summary } of await store.listRuns({ status: "running", limit: 100 }))
      await resultOf(runtimes[0], summary);
    expect(fired.toSorted()).toEqual([...dueAt].flatMap(([each, time]) => (time <= clock.now() ? each : [])).sort());
  }
  expect(fired.length).toBeGreaterThan(30);
});
