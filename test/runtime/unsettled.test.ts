import { agentTool, defineAgent } from "tsmanus";
import { sqliteStore } from "tsmanus/sqlite";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { scratchDir } from "../support/environment.js";
import { call, calls, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

const ann = { tenant: "acme", user: "ann" };
const bob = { tenant: "acme", user: "bob" };
const max = { tenant: "acme", user: "max", roles: ["approver"] };
const PAY = call("pay", { order: "7" });
const keyed = { effect: "external", businessKey: ({ order }) => order };

/** Pays when told to, and otherwise answers. */
const script = ({ messages }) => (messages.at(-1).content === "Pay." ? PAY : "done");

describe.each([
  ["under way", false],
  ["under way", true],
  ["waiting for a person", false],
  ["waiting for a person", true],
])("a cancel, with an external call %s (in a child: %s),", (when, inChild) => {
  async function cancelled() {
    const first = deferred<string>();
    const execute = vi.fn(() => "paid again").mockImplementationOnce((() => first.promise) as any);
    const pay = tool("pay", execute, { ...keyed, timeoutMs: when === "under way" ? 60_000 : 1 });
    const clerk = agentTool(defineAgent({ name: "clerk", model: scriptedModel(script), tools: [pay] }));
    const delegate = (request) => (script(request) === PAY ? call("clerk", { task: "Pay." }) : "done");
    const store = sqliteStore(`${scratchDir()}/runs.db`);
    const { runtime, model } = inChild ? setUp(delegate, [clerk], { store }) : setUp(script, [pay], { store });
    const [user, manager] = [runtime.as(ann), runtime.as(max)];
    const run = await user.start("a", "Pay.", { sessionId: "s" });
    await (when === "under way" ? until(() => expect(execute).toHaveBeenCalled()) : run.result());
    await run.cancel();
    const requests = await manager.requests();
    expect(requests).toMatchObject([{ kind: "outcome", tool: "pay", runId: run.id, input: { order: "7" } }]);
    const settle = (answer, who = manager) => who.respond(run.id, requests[0].id, answer);
    const say = (input) => user.run("a", input, { sessionId: "s" });
    return { model, user, manager, run, execute, first, settle, say };
  }

  it.each([true, false])("keeps it in the inbox past later runs, until it is settled as %s", async (happened) => {
    const { model, user, manager, run, execute, settle, say } = await cancelled();
    expect((await say("Hello.")).status).toBe("completed");
    expect(await manager.requests()).toHaveLength(1);
    await expect(settle({ happened }, user)).rejects.toMatchObject({ code: "forbidden" });
    const clicks = await Promise.allSettled([settle({ happened }), settle({ happened })]);
    expect(clicks.flatMap((click: any) => click.reason?.code ?? [])).toEqual(["request_closed"]);
    expect([await manager.requests(), (await user.get(run.id)).status]).toEqual([[], "cancelled"]);
    expect((await say("Pay.")).status).toBe("completed");
    expect(JSON.stringify(model.requests.at(-1)!.messages)).toContain(happened ? "it did happen" : "it did not happen");
    expect(execute).toHaveBeenCalledTimes(happened ? 1 : 2);
  });

  it("takes it out of the inbox when the call returns after all", async () => {
    const { manager, first } = await cancelled();
    first.resolve("paid");
    await until(async () => expect(await manager.requests()).toEqual([]));
  });

  it("reports a late result that contradicts the settlement", async () => {
    const { user, run, first, settle } = await cancelled();
    await settle({ happened: false });
    first.resolve("paid");
    await until(async () => expect((await user.get(run.id)).conflicts).toMatchObject([{ happened: true }]));
  });
});

it("a cancel leaves no request for a call that had not started, or that is no external one", async () => {
  const tools = [
    tool("pay", () => "paid", { effect: "external", approval: true }),
    tool("edit", () => new Promise(() => {}), { effect: "write" }),
  ];
  const { runtime } = setUp([calls("edit", "pay")], tools);
  const run = await runtime.start("a", "go");
  for await (const event of run.events()) if (event.type === "tool.started") await run.cancel();
  expect(await runtime.requests()).toEqual([]);
});

it("a failed run's external call goes to the inbox once the session moves on", async () => {
  const pay = tool("pay", () => new Promise(() => {}), { effect: "external" });
  const { runtime } = setUp(script, [pay]);
  const failed = await runtime.run("a", "Pay.", { sessionId: "s", limits: { stepTimeoutMs: 200 } });
  await runtime.run("a", "Hello.", { sessionId: "s" });
  expect(await runtime.requests()).toMatchObject([{ kind: "outcome", runId: failed.runId }]);
});

describe("a duplicate business key", () => {
  async function approvedOnce(execute, policy = {}) {
    const other = tool("other", () => "ran", { effect: "external", approval: true });
    const both = (request) =>
      request.messages.at(-1).content === "Both." ? calls("other", ["pay", { order: "7" }]) : script(request);
    const setup = setUp(both, [tool("pay", execute, { ...keyed, approval: true }), other], { policy });
    const { runId, requests } = await setup.runtime.as(ann).run("a", "Pay.");
    return { ...setup, first: await setup.runtime.as(max).respond(runId, requests[0].id, { approve: true }) };
  }

  it("asks for no approval, and gives the result to its own user alone", async () => {
    const execute = vi.fn(() => "Ann's card 4242");
    const { runtime, results, first } = await approvedOnce(execute);
    await first.result();
    expect((await runtime.as(bob).run("a", "Pay.")).status).toBe("completed");
    expect(results()).toEqual([expect.stringMatching(/^(?!.*4242).*already been done/)]);
    expect((await runtime.as(ann).run("a", "Pay.")).status).toBe("completed");
    expect([results(), execute.mock.calls.length]).toEqual([["Ann's card 4242"], 1]);
    expect((await runtime.as(bob).run("a", "Both.")).requests).toMatchObject([{ tool: "other" }]);
  });

  it("waits for the first call, and needs its own approval if that did nothing", async () => {
    const gate = deferred();
    const execute = vi.fn((_, ctx) => gate.promise.then(() => ctx.refuse("No.")));
    const { runtime, model } = await approvedOnce(execute);
    await until(() => expect(execute).toHaveBeenCalled());
    const second = await runtime.as(bob).start("a", "Pay.");
    await until(() => expect(model.requests).toHaveLength(2));
    expect(await runtime.as(max).requests()).toEqual([]);
    gate.resolve();
    expect((await second.result()).requests).toMatchObject([{ kind: "approval" }]);
    expect(execute).toHaveBeenCalledOnce();
  });

  describe.each([
    ["reconcile", { reconcile: () => ({ happened: true, result: "Ann's card 4242" }) }],
    ["a second attempt", { idempotent: true }],
  ])("that finds out through %s what became of a cancelled call", (_, settings) => {
    it.each([
      [ann, /^Ann's card 4242$/],
      [bob, /^(?!.*4242).*already been done/],
    ])("tells %j only what is theirs", async (second, told) => {
      const execute = vi.fn<() => unknown>(() => "Ann's card 4242").mockImplementationOnce(never);
      const { runtime, results } = setUp(script, [tool("pay", execute, { ...keyed, ...settings })]);
      const first = await runtime.as(ann).start("a", "Pay.");
      await until(() => expect(execute).toHaveBeenCalled());
      await first.cancel();
      for (const _time of ["adopts", "repeats"]) {
        expect((await runtime.as(second).run("a", "Pay.")).status).toBe("completed");
        expect(results()).toEqual([expect.stringMatching(told)]);
      }
    });
  });

  it("is still the policy's to deny", async () => {
    const policy = { check: ({ user }) => (user === "bob" ? "deny" : undefined) };
    const { runtime, results, first } = await approvedOnce(() => "paid", policy);
    await first.result();
    await runtime.as(bob).run("a", "Pay.");
    expect(results()).toEqual(["Not run. Denied by policy."]);
  });
});
