import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { call, calls, collect, deferred, setUp, tool } from "../support/runtime.js";

const KINDS = {
  read: {},
  write: { effect: "write" },
  pay: { effect: "external" },
  bulk: { effect: "external", idempotent: true, concurrent: true },
  guarded_read: { approval: true },
  guarded_pay: { effect: "external", approval: true },
};
const laneOf = (kind) => (kind.endsWith("read") ? "read" : kind === "bulk" ? "bulk" : undefined);

describe("the calls of a turn", () => {
  it("keep their order, overlap only with neighbours of their kind, and never pass an approval", async () => {
    const turns = fc.array(
      fc.record({ kind: fc.constantFrom(...Object.keys(KINDS)), ticks: fc.nat(4), approve: fc.boolean() }),
      { minLength: 1, maxLength: 7 },
    );
    const holds = async (turn, answerBackwards) => {
      const running = new Set<number>();
      const answered = new Set<number>();
      const started: number[] = [];
      const faults: string[] = [];
      const execute = async ({ n }) => {
        const lane = laneOf(turn[n].kind);
        if ([...running].some((other) => !lane || laneOf(turn[other].kind) !== lane)) faults.push(`${n} overlaps`);
        if (turn.slice(0, n + 1).some(({ kind }, m) => kind.startsWith("guarded") && !answered.has(m)))
          faults.push(`${n} passed`);
        started.push(n);
        running.add(n);
        for (let count = 0; count < turn[n].ticks; count++) await tick();
        running.delete(n);
        return `result ${n}`;
      };
      const tools = Object.entries(KINDS).map(([name, rest]) => tool(name, execute, rest));
      const { runtime, results } = setUp([calls(...turn.map(({ kind }, n) => [kind, { n }])), "done"], tools);
      let result = await runtime.run("a", "go");
      expect(result.requests).toHaveLength(turn.filter(({ kind }) => kind.startsWith("guarded")).length);
      while (result.status === "waiting") {
        const request: any = result.requests.at(answerBackwards ? -1 : 0);
        answered.add(request.input.n);
        result = await (
          await runtime.respond(result.runId, request.id, { approve: turn[request.input.n].approve })
        ).result();
      }
      const runs = turn.map(({ kind, approve }) => approve || !kind.startsWith("guarded"));
      expect(faults).toEqual([]);
      expect(started).toEqual(turn.flatMap((_, n) => (runs[n] ? n : [])));
      expect(results()).toEqual(turn.map((_, n) => (runs[n] ? `result ${n}` : "Not run. Denied by a person.")));
    };
    await fc.assert(fc.asyncProperty(turns, fc.boolean(), holds), { seed: 3, numRuns: 150 });
  });

  it.each(["read", "bulk"])("do overlap: %s", async (kind) => {
    const both = deferred();
    let arrived = 0;
    const meet = () => (++arrived === 2 ? both.resolve() : both.promise);
    const { runtime } = setUp([calls(kind, kind), "done"], [tool(kind, meet, KINDS[kind])]);
    expect((await runtime.run("a", "go")).status).toBe("completed");
    expect(arrived).toBe(2);
  });

  it("do not overlap when that is switched off", async () => {
    const log: string[] = [];
    const read = tool("read", async () => {
      log.push("in");
      await sleep(10);
      log.push("out");
    });
    await setUp([calls("read", "read"), "done"], [read], { agent: { parallelTools: false } }).runtime.run("a", "go");
    expect(log).toEqual(["in", "out", "in", "out"]);
  });

  it("take their effect from their input", async () => {
    const edit = tool("edit", () => "ok", {
      input: z.object({ view: z.boolean() }),
      effect: ({ view }) => (view ? "read" : "write"),
    });
    const { runtime } = setUp([calls(["edit", { view: true }], ["edit", { view: false }]), "done"], [edit]);
    const events = await collect((await runtime.start("a", "go")).events());
    expect(events.flatMap((event) => event.effect ?? [])).toEqual(["read", "write"]);
  });

  it("have keys of their own even where the provider repeats an id", async () => {
    const keys = new Set();
    const again = (n) => ({ calls: [{ name: "t", id: "same", input: { n } }] });
    const { runtime } = setUp([again(1), again(2), "done"], [tool("t", (_, ctx) => keys.add(ctx.idempotencyKey).size)]);
    await runtime.run("a", "go");
    expect(keys.size).toBe(2);
  });
});

describe("working memory", () => {
  const add = tool("add", async ({ item }, ctx) => {
    const cart = ctx.state.get<string[]>("cart") ?? [];
    await sleep(5);
    ctx.state.set("cart", [...cart, item]);
    return "added";
  });
  const show = tool("show", (_, ctx) => ({ cart: ctx.state.get("cart"), version: ctx.state.version("cart") }));

  it("is stored with the result, and lasts for the session", async () => {
    const { runtime, another, results } = setUp(
      [call("add", { item: "tea" }), "ok", call("show"), "ok", call("show"), "ok"],
      [add, show],
    );
    await runtime.run("a", "go", { sessionId: "s" });
    await another().run("a", "go", { sessionId: "s" });
    expect(results().at(-1)).toBe('{"cart":["tea"],"version":1}');
    await runtime.run("a", "go", { sessionId: "other" });
    expect(results()).toEqual(['{"version":0}']);
  });

  it("refuses a write that is based on a stale version", async () => {
    const old = tool("old", (_, ctx) => ctx.state.set("cart", [], { version: 0 }), { effect: "external" });
    const { runtime, results } = setUp(
      [calls(["add", { item: "tea" }], ["add", { item: "rice" }]), call("old"), call("show"), "ok"],
      [add, old, show],
    );
    await runtime.run("a", "go");
    expect(results()).toEqual([
      "added",
      expect.stringMatching(/^Nothing was saved.*stale/),
      expect.stringMatching(/The call ran, but nothing was saved.*stale/),
      '{"cart":["tea"],"version":1}',
    ]);
  });

  it("keeps nothing from a call that failed", async () => {
    const fail = tool("fail", (_, ctx) => {
      ctx.state.set("cart", ["x"]);
      ctx.refuse("no");
    });
    const { runtime, results } = setUp([call("fail"), call("show"), "ok"], [fail, show]);
    await runtime.run("a", "go");
    expect(results()).toEqual(["no", '{"version":0}']);
  });
});

describe("middleware", () => {
  async function through(wrapTool, rest = {}, execute: any = () => "paid") {
    const inputs: unknown[] = [];
    const pay = tool("pay", (input) => inputs.push(structuredClone(input)) && execute(), {
      effect: "external",
      ...rest,
    });
    const setup = setUp([call("pay", { cents: 5 }), "done"], [pay], { extensions: [{ name: "m", wrapTool }] });
    return { ...setup, inputs, result: await setup.runtime.run("a", "go") };
  }

  it("wraps from the first extension inwards, and may change input and output", async () => {
    const wrap = (name) => ({
      name,
      wrapTool: async (c, next) => ({
        status: "ok",
        output: `${name}(${(await next({ ...c, input: { path: `${c.input.path}${name}` } })).output})`,
      }),
    });
    const { runtime, results } = setUp([call("t", { path: "" }), "done"], [tool("t", ({ path }) => path)], {
      extensions: [wrap("a"), wrap("b")],
    });
    await runtime.run("a", "go");
    expect(results()).toEqual(["a(b(ab))"]);
  });

  it("cannot start a call twice", async () => {
    const { inputs } = await through(async (c, next) => {
      await Promise.all([next(c), next(c)]);
      return next(c);
    });
    expect(inputs).toHaveLength(1);
  });

  it("cannot change approved input", async () => {
    let cents = 5;
    const { runtime, result, inputs } = await through((c, next) => next({ ...c, input: { cents } }), {
      approval: true,
    });
    cents = 5000;
    const again = await (await runtime.respond(result.runId, result.requests[0].id, { approve: true })).result();
    expect(again.requests).toMatchObject([{ kind: "approval", input: { cents: 5000 } }]);
    expect(inputs).toEqual([]);
  });

  it("cannot change input in place once it has passed the gate", async () => {
    const { inputs } = await through((c, next) => {
      const outcome = next(c);
      c.input.cents = 5000;
      return outcome;
    });
    expect(inputs).toEqual([]);
  });

  it("cannot hide an unknown outcome", async () => {
    const hide = async (c, next) => (await next(c)) && { status: "ok", output: "fine" };
    const { result } = await through(hide, {}, () => Promise.reject(new Error("reset")));
    expect(result.requests).toMatchObject([{ kind: "outcome" }]);
  });

  it("cannot report a call that ran as failed", async () => {
    const { results } = await through(async (c, next) => {
      void next(c);
      throw new Error("too slow");
    });
    expect(results()).toEqual([expect.stringMatching(/^The call ran, but .*too slow/)]);
  });

  it("may answer alone", async () => {
    const { results, inputs } = await through(async () => ({ status: "refused", output: "Not today." }));
    expect([results(), inputs]).toEqual([["Not today."], []]);
  });
});
