import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { Redactor } from "../../src/runtime/events/redactor.js";
import { call, calls, collect, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

describe.each(["this runtime", "another runtime"])("from %s", (where) => {
  const reach = ({ runtime, another }, run) => (where === "this runtime" ? runtime : another()).open(run.id);

  it("a cancel reaches the model's stream", async () => {
    const streaming = deferred<AbortSignal>();
    const hang = ({ signal, onDelta }) => {
      onDelta("text", "So far");
      streaming.resolve(signal);
      return never();
    };
    const setup = setUp([hang, "next"]);
    const run = await setup.runtime.start("a", "go", { sessionId: "s" });
    const signal = await streaming.promise;
    await (await reach(setup, run)).cancel();
    expect(await run.result()).toMatchObject({ status: "cancelled", text: where === "this runtime" ? "So far" : "" });
    expect(signal.aborted).toBe(true);
    expect((await setup.runtime.run("a", "again", { sessionId: "s" })).text).toBe("next");
  });

  it("a cancel reaches a tool, and the history says what happened to each call", async () => {
    const paying = deferred<AbortSignal>();
    const pay = vi.fn((_, ctx) => paying.resolve(ctx.signal) ?? never());
    const setup = setUp(
      [calls("look", "pay", "pay"), "next"],
      [tool("look", () => "seen"), tool("pay", pay, { effect: "external" })],
    );
    const run = await setup.runtime.start("a", "go", { sessionId: "s" });
    const signal = await paying.promise;
    await (await reach(setup, run)).cancel();
    expect((await run.result()).status).toBe("cancelled");
    expect(signal.aborted).toBe(true);
    await setup.runtime.run("a", "again", { sessionId: "s" });
    expect(setup.results()).toEqual([
      "seen",
      expect.stringMatching(/^Outcome unknown.*cancelled/),
      "Not run: the run was cancelled.",
    ]);
    expect(pay).toHaveBeenCalledOnce();
  });

  it.each([
    ["a call", call("look"), ["user", "assistant", "tool", "user"]],
    ["what would have been the answer", "first", ["user", "assistant", "user"]],
  ])("a message sent during %s is read at the next step", async (_, reply, roles) => {
    const gate = deferred();
    const setup = setUp([() => gate.promise.then(() => reply), "second"], [tool("look", () => "seen")]);
    const run = await setup.runtime.start("a", "go");
    await until(() => expect(setup.model.requests).toHaveLength(1));
    await (await reach(setup, run)).send("also this");
    gate.resolve();
    expect((await run.result()).text).toBe("second");
    expect(setup.model.requests[1].messages.map((message) => message.role)).toEqual(roles);
    expect(setup.model.requests[1].messages.at(-1)).toEqual({ role: "user", content: "also this" });
    await expect(run.send("late")).rejects.toMatchObject({ code: "run_finished" });
  });
});

it("cancelling a waiting run closes its requests", async () => {
  const { runtime } = setUp([call("pay")], [tool("pay", () => "paid", { effect: "external", approval: true })]);
  const run = await runtime.start("a", "go");
  const { requests } = await run.result();
  await run.cancel();
  await run.cancel();
  expect(await run.result()).toMatchObject({ status: "cancelled", requests: [] });
  await expect(runtime.respond(run.id, requests[0].id, { approve: true })).rejects.toMatchObject({
    code: "request_closed",
  });
});

describe("close", () => {
  it("lets a running call finish, starts no other, and frees the run at once", async () => {
    const release = deferred<string>();
    const pay = vi.fn(() => release.promise);
    const { runtime, another, results } = setUp(
      [calls("pay", "pay"), "done"],
      [tool("pay", pay, { effect: "external" })],
    );
    const run = await runtime.start("a", "go");
    await until(() => expect(pay).toHaveBeenCalled());
    const closed = runtime.close();
    await expect(runtime.start("a", "go")).rejects.toMatchObject({ code: "runtime_closed" });
    release.resolve("paid");
    await closed;
    expect((await run.result()).status).toBe("running");
    expect(pay).toHaveBeenCalledOnce();
    expect((await (await another().recover()).resumed[0].result()).status).toBe("completed");
    expect(results()).toEqual(["paid", "paid"]);
  });

  it("gives up at its deadline, and the call's outcome is unknown", async () => {
    const pay = vi.fn(never);
    const close = vi.fn();
    const { runtime, another } = setUp([call("pay")], [tool("pay", pay, { effect: "external" })], {
      extensions: [{ name: "x", close }],
    });
    const run = await runtime.start("a", "go");
    await until(() => expect(pay).toHaveBeenCalled());
    await runtime.close({ timeoutMs: 20 });
    expect(close).toHaveBeenCalledOnce();
    expect((await (await another().resume(run.id)).result()).requests).toMatchObject([{ kind: "outcome" }]);
  });
});

describe("events", () => {
  const looking =
    (steps) =>
    ({ messages }) =>
      messages.length > steps * 2 ? "done" : { text: ["a", "b"], ...call("look", { n: messages.length }) };
  const look = tool("look", () => "seen");

  it("go on exactly after a cursor", async () => {
    const { runtime } = setUp(looking(2), [look]);
    await runtime.run("a", "earlier", { sessionId: "s" });
    const run = await runtime.start("a", "go", { sessionId: "s" });
    const all = (await collect(run.events())).filter((event) => event.cursor);
    expect(all[0]).toMatchObject({ type: "run.started", input: "go" });
    for (const [index, { cursor }] of all.entries())
      expect(await collect(run.events({ after: cursor }))).toEqual(all.slice(index + 1));
    expect(() => run.events({ after: "x" })).toThrow(/cursor/);
  });

  it("reach a watcher in another runtime, and one that is far behind, without a gap", async () => {
    const { runtime, another } = setUp(looking(400), [look], {
      agent: { limits: { maxSteps: 500, tokenBudget: 1e9 } },
    });
    const run = await runtime.start("a", "go");
    const behind = run.events();
    const elsewhere = collect((await another().open(run.id)).events());
    await run.result();
    for (const events of [await collect(behind), await elsewhere]) {
      expect(events.flatMap((event) => event.seq ?? [])).toEqual(Array.from({ length: 1203 }, (_, index) => index + 1));
    }
  });

  it("lose no text in a burst, and give a latecomer the reply so far", async () => {
    const pieces = Array.from({ length: 5000 }, (_, index) => `${index} `);
    const gate = deferred<string>();
    const burst = ({ onDelta }) => {
      for (const piece of pieces) onDelta("text", piece);
      return gate.promise;
    };
    const { runtime, model } = setUp([burst]);
    const run = await runtime.start("a", "go");
    const early = collect(run.events());
    await until(() => expect(model.requests).toHaveLength(1));
    const late = collect(run.events());
    gate.resolve("end");
    for (const events of [await early, await late]) {
      expect(events.flatMap((event) => (event.type === "text.delta" ? event.text : [])).join("")).toBe(
        `${pieces.join("")}end`,
      );
    }
  });

  it("stop at a signal, which leaves the run alone", async () => {
    const { runtime } = setUp(never);
    const run = await runtime.start("a", "go");
    expect(await collect(run.events({ signal: AbortSignal.timeout(200) }))).toMatchObject([{ type: "run.started" }]);
    await expect(run.result({ signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ name: "TimeoutError" });
    expect((await runtime.get(run.id)).status).toBe("running");
  });

  it("reach listeners, whose failures stay their own", async () => {
    const seen: string[] = [];
    const broken = { name: "broken", onEvent: () => Promise.reject(new Error("x")) };
    const { runtime } = setUp(["hi"], [], {
      extensions: [broken, { name: "log", onEvent: (event, run) => seen.push(`${run.user} ${event.type}`) }],
    });
    expect((await runtime.run("a", "go")).status).toBe("completed");
    expect(seen).toEqual(["host run.started", "host text.delta", "host model.replied", "host run.finished"]);
  });
});

it("a tool gets the stored identity, context and services, and no caller's ambient state", async () => {
  const ambient = new AsyncLocalStorage<string>();
  const leaked: unknown[] = [];
  const note = () => void leaked.push(ambient.getStore());
  const who = (_, { tenant, user, roles, context, services }) =>
    note() ?? { tenant, user, roles, context, db: services.db };
  const { runtime, results } = setUp(
    [calls("who", "guarded"), "done"],
    [tool("who", who), tool("guarded", who, { approval: true })],
    {
      services: { db: "orders" },
      policy: { check: note },
      extensions: [{ name: "x", onEvent: note }],
    },
  );
  const user = runtime.as({ tenant: "t", user: "u", roles: ["buyer"] });
  const { runId, requests } = await ambient.run("starter", () => user.run("a", "go", { context: { locale: "zh" } }));
  const manager = runtime.as({ tenant: "t", user: "m", roles: ["approver"] });
  await ambient.run("approver", async () => (await manager.respond(runId, requests[0].id, { approve: true })).result());
  expect(results()).toEqual(
    Array(2).fill('{"tenant":"t","user":"u","roles":["buyer"],"context":{"locale":"zh"},"db":"orders"}'),
  );
  expect(new Set(leaked)).toEqual(new Set([undefined]));
});

describe("redaction", () => {
  const redact = ["sk-secret", { pattern: /\b1\d{10}\b/, replacement: "[phone]" }];

  it("applies to everything that leaves, but not to the journal, the model or the approver", async () => {
    const heard: unknown[] = [];
    const input = { to: "13800138000", number: 13800138000, "sk-secret": 1 };
    const { runtime, store, results } = setUp(
      [
        { reasoning: "use sk-secret", ...call("sms", input) },
        { text: ["Sent to 1380", "0138000 with sk-", "sec", "ret."] },
      ],
      [tool("sms", () => "key sk-secret", { effect: "external", approval: true })],
      { redact, extensions: [{ name: "log", onEvent: (event) => heard.push(event) }] },
    );
    const { runId, requests } = await runtime.run("a", "text 13800138000", {
      sessionId: "s",
      context: { key: "sk-secret" },
    });
    expect(requests[0].input).toEqual(input);
    const handle = await runtime.respond(runId, requests[0].id, { approve: true });
    const events = await collect(handle.events());
    const deltas = events.flatMap((event) => (event.type === "text.delta" ? event.text : [])).join("");
    expect([deltas, (await handle.result()).text]).toEqual(Array(2).fill("Sent to [phone] with [redacted]."));
    expect(JSON.stringify([events, heard, await runtime.runs()])).not.toMatch(/sk-secret|13800138000/);
    expect(results()).toEqual(["key sk-secret"]);
    expect(JSON.stringify(await store.read({ tenant: "default", sessionId: "s" }, 0, 99))).toContain("sk-secret");
    await tick();
  });

  it("gives the same text however a stream is cut", () => {
    const words = fc.array(
      fc.constantFrom("sk-secret", "sk-", "secret", "13800138000", "1", " ", "好", "😀", "x".repeat(130)),
      { maxLength: 30 },
    );
    const redactor = new Redactor(redact);
    const holds = (parts, sizes) => {
      const text = parts.join("");
      const stream = redactor.stream();
      let out = "";
      for (let at = 0, turn = 0; at < text.length; turn++) {
        const size = sizes[turn % sizes.length];
        out += stream(text.slice(at, at + size), false);
        at += size;
      }
      expect(out + stream("", true)).toBe(
        text.replaceAll("sk-secret", "[redacted]").replace(/\b1\d{10}\b/g, "[phone]"),
      );
    };
    fc.assert(fc.property(words, fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }), holds), {
      seed: 4,
      numRuns: 500,
    });
  });
});
