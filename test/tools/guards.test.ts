import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { skipAhead } from "../support/clock.js";
import { call, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

/** Calls the tool that the input names, then answers with its result. */
const once = ({ messages }) => {
  const last = messages.at(-1);
  return last.role === "tool" ? last.content : call(last.content);
};
const down = () => Promise.reject(new Error("down"));

describe("retries", () => {
  it.each([
    ["a read that throws", {}, down, 3],
    ["a read that hangs", { timeoutMs: 20 }, never, 3],
    ["an idempotent call", { effect: "external", idempotent: true }, down, 3],
    ["a write", { effect: "write" }, down, 1],
    ["an external call", { effect: "external" }, down, 1],
    ["a refusal", {}, (ctx) => ctx.refuse("no"), 1],
  ])("of %s", async (_, rest, work, attempts) => {
    const keys: string[] = [];
    const { runtime } = setUp(once, [tool("t", (_, ctx) => keys.push(ctx.idempotencyKey) && work(ctx), rest)]);
    await runtime.run("a", "t");
    expect(keys).toEqual(Array(attempts).fill(keys[0]));
  });

  it("abort the signal at the timeout, and tell the model that a write may have happened", async () => {
    let signal;
    const hang = (_, ctx) => {
      signal = ctx.signal;
      return never();
    };
    const { runtime } = setUp(once, [tool("t", hang, { effect: "write", timeoutMs: 20 })]);
    expect((await runtime.run("a", "t")).text).toMatch(/^Outcome unknown: t timed out after 20 ms.*partly/);
    expect(signal.reason.name).toBe("TimeoutError");
  });

  it("do not let a later refusal speak for an earlier, unknown attempt", async () => {
    let attempts = 0;
    const pay = tool("t", (_, ctx) => (++attempts === 1 ? down() : ctx.refuse("in progress")), {
      effect: "external",
      idempotent: true,
    });
    expect((await setUp(once, [pay]).runtime.run("a", "t")).requests).toMatchObject([{ kind: "outcome" }]);
  });
});

describe("the breaker", () => {
  it("switches a tool off for one tenant after five failures, and on again after the pause", async () => {
    const execute = vi.fn<any>(down);
    const { runtime } = setUp(once, [tool("t", execute, { retry: { times: 0 } })]);
    for (let count = 0; count < 5; count++) await runtime.run("a", "t");
    expect((await runtime.run("a", "t")).text).toMatch(/t is switched off.*failed 5 times/);
    expect(execute).toHaveBeenCalledTimes(5);
    execute.mockResolvedValue("up");
    expect((await runtime.as({ tenant: "other", user: "u" }).run("a", "t")).text).toBe("up");
    skipAhead(31_000);
    const texts = [(await runtime.run("a", "t")).text, (await runtime.run("a", "t")).text];
    expect(texts).toEqual(["up", "up"]);
  });

  it("does not count refusals", async () => {
    const { runtime } = setUp(once, [tool("t", (_, ctx) => ctx.refuse("no such order"))]);
    for (let count = 0; count < 8; count++) expect((await runtime.run("a", "t")).text).toBe("no such order");
  });
});

it("limits a slow tool's concurrency, and lets other tools through", async () => {
  const release = deferred<string>();
  const slow = vi.fn(() => release.promise);
  const { runtime } = setUp(once, [tool("slow", slow, { maxConcurrency: 2 }), tool("fast", () => "fast")]);
  const waiting = Array.from({ length: 6 }, () => runtime.run("a", "slow"));
  await until(() => expect(slow).toHaveBeenCalledTimes(2));
  expect((await runtime.run("a", "fast")).text).toBe("fast");
  expect(slow).toHaveBeenCalledTimes(2);
  release.resolve("slow");
  expect((await Promise.all(waiting)).map((result) => result.text)).toEqual(Array(6).fill("slow"));
});

it("gives a busy tool's slots to the tenants in turn", async () => {
  const [release, served] = [deferred(), [] as string[]];
  const slow = tool("slow", (_, { tenant }) => served.push(tenant) && release.promise, { maxConcurrency: 1 });
  const { runtime, model } = setUp(once, [slow]);
  const runs: unknown[] = [];
  for (const tenant of "aaaab") {
    runs.push(runtime.as({ tenant, user: "u" }).run("a", "slow"));
    await until(() => expect(model.requests).toHaveLength(runs.length));
  }
  release.resolve();
  await Promise.all(runs);
  expect(served.join("")).toBe("aabaa");
});

describe("the result cache", () => {
  function counting(cache, options = {}) {
    let count = 0;
    return setUp(
      once,
      [tool("read", () => `${++count}`, { cache }), tool("write", () => "ok", { effect: "write" })],
      options,
    );
  }

  it("is off unless a tool opts in", async () => {
    const { runtime } = counting(undefined);
    expect([(await runtime.run("a", "read")).text, (await runtime.run("a", "read")).text]).toEqual(["1", "2"]);
  });

  it("is kept for each tenant and user, until it expires", async () => {
    const { runtime } = counting(true);
    const read = async (tenant, user) => (await runtime.as({ tenant, user }).run("a", "read")).text;
    expect([await read("t", "u"), await read("t", "u"), await read("t", "v"), await read("s", "u")]).toEqual([
      "1",
      "1",
      "2",
      "3",
    ]);
    skipAhead(301_000);
    const later = await read("t", "u");
    expect(later).toBe("4");
  });

  it("is cleared by a write in the session, even one that another runtime made", async () => {
    const { runtime, another } = counting(true);
    const run = async (on, input) => (await on.run("a", input, { sessionId: "s" })).text;
    expect([await run(runtime, "read"), await run(runtime, "write"), await run(runtime, "read")]).toEqual([
      "1",
      "ok",
      "2",
    ]);
    await sleep(2);
    expect([await run(runtime, "read"), await run(another(), "write"), await run(runtime, "read")]).toEqual([
      "2",
      "ok",
      "3",
    ]);
  });

  it("is no way around the policy", async () => {
    let verdict = "allow";
    const { runtime } = counting(true, { policy: { check: () => verdict } });
    await runtime.run("a", "read");
    verdict = "deny";
    expect((await runtime.run("a", "read")).text).toMatch(/Denied by policy/);
  });
});
