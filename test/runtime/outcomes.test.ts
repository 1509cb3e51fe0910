import { describe, expect, it, vi } from "vitest";
import { call, collect, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

/** Pays what the input says, then answers with the result. */
const paying = ({ messages }) => {
  const last = messages.at(-1);
  return last.role === "tool" || last.content.startsWith("[runtime]")
    ? last.content
    : call("pay", JSON.parse(last.content));
};
const order = '{"order": 1, "cents": 5}';
const reset = () => Promise.reject(new Error("connection reset"));
const settle = async (runtime, { runId, requests }, answer) =>
  (await runtime.respond(runId, requests[0].id, answer)).result();

function payments(work, rest = {}) {
  const execute = vi.fn(work);
  return { execute, ...setUp(paying, [tool("pay", execute, { effect: "external", ...rest })]) };
}

describe("an external call with an unknown outcome", () => {
  it.each([
    ["a throw", reset, { happened: true, result: { id: 7 } }, /^{"id":7}$/],
    ["a timeout", never, { happened: true }, /did happen/],
    ["a throw", reset, { happened: false }, /did not happen/],
  ])("after %s waits for a person: %#", async (_, work, answer, told) => {
    const { runtime, execute, model } = payments(work, { timeoutMs: 30 });
    const waiting = await runtime.run("a", order);
    expect(waiting.requests).toMatchObject([
      { kind: "outcome", input: { order: 1 }, idempotencyKey: (execute.mock.calls[0][1] as any).idempotencyKey },
    ]);
    expect(model.requests).toHaveLength(1);
    expect((await settle(runtime, waiting, answer)).text).toMatch(told);
    expect(execute).toHaveBeenCalledOnce();
  });

  it("is settled by reconcile, which gets the call's key", async () => {
    const reconcile = vi.fn((_, ctx) => ({ happened: true, result: ctx.idempotencyKey }));
    const { runtime, execute } = payments(reset, { reconcile });
    expect((await runtime.run("a", order)).text).toBe((execute.mock.calls[0][1] as any).idempotencyKey);
  });

  it.each([reset, () => undefined, never])("goes to a person when reconcile cannot tell: %#", async (reconcile) => {
    const { runtime } = payments(reset, { reconcile, timeoutMs: 30 });
    expect((await runtime.run("a", order)).requests).toMatchObject([
      { kind: "outcome", reason: expect.stringContaining("reconcile") },
    ]);
  });

  it("shows a late result to the person who settles it", async () => {
    const late = deferred<string>();
    const { runtime } = payments(() => late.promise, { timeoutMs: 30 });
    const waiting = await runtime.run("a", order);
    late.resolve("receipt 7");
    await until(async () =>
      expect(await runtime.requests()).toMatchObject([{ late: { happened: true, output: "receipt 7" } }]),
    );
    const result = await settle(runtime, waiting, { happened: true });
    expect([result.text, result.conflicts]).toEqual(["receipt 7", undefined]);
  });

  it.each(["before the answer", "after the answer", "after the next run"])(
    "reports a contradicting result that comes %s",
    async (when) => {
      const late = deferred<string>();
      const { runtime, model, execute } = payments(() => late.promise, { timeoutMs: 30 });
      const waiting = await runtime.run("a", order, { sessionId: "s" });
      const hasLate = async () =>
        (await collect((await runtime.open(waiting.runId)).events())).some((event) => event.type === "tool.late");
      const arrive = () => {
        late.resolve("receipt 7");
        return until(async () => expect(await hasLate()).toBe(true));
      };
      execute.mockImplementation(() => "other");
      if (when === "before the answer") await arrive();
      await settle(runtime, waiting, { happened: false });
      if (when === "after the next run") await runtime.run("a", '{"order": 2}', { sessionId: "s" });
      await arrive();
      expect((await runtime.get(waiting.runId)).conflicts).toEqual([{ callId: "1.1", tool: "pay", happened: true }]);
      await runtime.run("a", '{"order": 3}', { sessionId: "s" });
      expect(JSON.stringify(model.requests.at(-1)!.messages)).toMatch(/judged not to have happened.*receipt 7/);
    },
  );
});

describe("a business key", () => {
  const keyed = { businessKey: ({ order }) => `order ${order}` };

  it("makes a second call, from any session or runtime, wait for the first and get its result", async () => {
    const release = deferred<string>();
    const { runtime, another, execute } = payments(() => release.promise, keyed);
    const runs = [runtime, runtime, another()].map((each) => each.run("a", order));
    await until(() => expect(execute).toHaveBeenCalled());
    release.resolve("receipt 7");
    expect((await Promise.all(runs)).map((result) => result.text)).toEqual(Array(3).fill("receipt 7"));
    expect((await runtime.run("a", '{"cents": 5, "order": 1}')).text).toBe("receipt 7");
    expect(execute).toHaveBeenCalledOnce();
  });

  it("refuses other input, and is separate for each tenant", async () => {
    const { runtime, execute } = payments((_, ctx) => ctx.tenant, keyed);
    await runtime.run("a", order);
    expect((await runtime.run("a", '{"order": 1, "cents": 6}')).text).toMatch(/^Not run\. Conflict/);
    expect((await runtime.as({ tenant: "other", user: "u" }).run("a", order)).text).toBe("other");
    expect(execute).toHaveBeenCalledTimes(2);
  });

  it("is freed by a refusal", async () => {
    const { runtime, execute } = payments((_, ctx) => ctx.refuse("no funds"), keyed);
    await runtime.run("a", order);
    execute.mockImplementation(() => "paid");
    expect((await runtime.run("a", '{"order": 1, "cents": 4}')).text).toBe("paid");
  });

  it.each([
    [{ happened: true, result: "receipt 7" }, "receipt 7", 1],
    [{ happened: false }, "paid", 2],
  ])("parks a duplicate until the first is settled as %j", async (answer, text, executions) => {
    const { runtime, another, execute } = payments(reset, keyed);
    const first = await runtime.run("a", order);
    const second = await runtime.run("a", order);
    expect(second).toMatchObject({ status: "waiting", requests: [] });
    execute.mockImplementation(() => "paid");
    await settle(another(), first, answer);
    await until(async () => expect(await runtime.get(second.runId)).toMatchObject({ status: "completed", text }));
    expect(execute).toHaveBeenCalledTimes(executions);
  });

  it("hands the unknown outcome of a cancelled call to the next one", async () => {
    const { runtime, execute } = payments(never, keyed);
    const first = await runtime.start("a", order);
    await until(() => expect(execute).toHaveBeenCalled());
    await first.cancel();
    const second = await runtime.run("a", order);
    expect(second.requests).toMatchObject([{ kind: "outcome", idempotencyKey: `${first.id}.1.1` }]);
    await settle(runtime, second, { happened: true, result: "receipt 7" });
    expect((await runtime.run("a", order)).text).toBe("receipt 7");
    expect(execute).toHaveBeenCalledOnce();
  });
});

it("a resume is not lost to a late result that is stored just before it", async () => {
  const slow = deferred<string>();
  const edit = tool("edit", () => slow.promise, { effect: "write", timeoutMs: 1 });
  const { runtime, store } = setUp([call("edit"), "Done."], [edit]);
  const { runId, reason } = await runtime.run("a", "Go", { limits: { maxSteps: 1 } });
  expect(reason).toBe("max_steps");
  const getRun = store.getRun.bind(store);
  vi.spyOn(store, "getRun").mockImplementationOnce(async (id) => {
    const seen = await getRun(id);
    slow.resolve("edited");
    await until(async () => expect((await getRun(id)).lastSeq).toBeGreaterThan(seen.lastSeq));
    return seen;
  });
  const resumed = await runtime.resume(runId, { limits: { maxSteps: 5 } });
  expect((await resumed.result()).status).toBe("completed");
});
