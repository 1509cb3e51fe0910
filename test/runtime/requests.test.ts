import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { call, calls, collect, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

const user = { tenant: "acme", user: "u1" };
const approver = { tenant: "acme", user: "m1", roles: ["approver"] };

async function parked(options = {}, rest = {}) {
  const execute = vi.fn((_, ctx) => `refunded as ${ctx.user}`);
  const refund = tool("refund", execute, { effect: "external", approval: true, ...rest });
  const setup = setUp([call("refund", { cents: 9000 }), "done"], [refund], options);
  const result = await setup.runtime.as(user).run("a", "go", { sessionId: "s" });
  return { ...setup, execute, result, runId: result.runId, id: result.requests[0]?.id };
}

describe("policy", () => {
  it.each([
    [{}, /Denied by policy.*grantExec/],
    [{ grantExec: ["other"] }, /Denied by policy/],
    [{ check: () => undefined }, /Denied by policy/],
    [{ grantExec: ["sh"] }, /^ran$/],
    [{ grantExec: true }, /^ran$/],
    [{ check: () => "allow" }, /^ran$/],
    [{ grantExec: true, check: () => ({ decision: "deny", reason: "after hours" }) }, /Denied by policy: after hours/],
    [{ grantExec: true, check: () => Promise.reject(new Error("no directory")) }, /Denied by policy.*no directory/],
    [{ grantExec: true, check: () => false }, /Denied by policy/],
  ])("decides on exec: %#", async (policy, told) => {
    const { runtime, results } = setUp([call("sh"), "done"], [tool("sh", () => "ran", { effect: "exec" })], { policy });
    await runtime.run("a", "go");
    expect(results()[0]).toMatch(told);
  });

  it("sees the tenant, user, tool and input, may ask, and is asked again at execution", async () => {
    const check = vi.fn().mockReturnValueOnce({ decision: "ask", reason: "large" }).mockReturnValue("deny");
    const { runtime, result, runId, id, execute } = await parked({ policy: { check } }, { approval: false });
    expect(check.mock.calls[0][0]).toMatchObject({
      ...user,
      tool: "refund",
      effect: "external",
      input: { cents: 9000 },
    });
    expect(result.requests).toMatchObject([{ kind: "approval", reason: "large" }]);
    await (await runtime.as(approver).respond(runId, id, { approve: true })).result();
    expect(execute).not.toHaveBeenCalled();
  });

  it("does not waive a tool's own approval", async () => {
    expect((await parked({ policy: { check: () => "allow" } })).result.status).toBe("waiting");
  });
});

describe("an approval", () => {
  it("parks the run; another runtime answers it; the tool acts as the user who started it", async () => {
    const { runtime, another, result, runId, id, results, store } = await parked();
    expect(result).toMatchObject({
      status: "waiting",
      requests: [{ kind: "approval", tool: "refund", input: { cents: 9000 } }],
    });
    expect((await store.getRun(runId)).owner).toBeUndefined();
    const manager = another().as(approver);
    expect(await manager.requests()).toMatchObject(result.requests);
    expect((await (await manager.respond(runId, id, { approve: true })).result()).text).toBe("done");
    expect(results()).toEqual(["refunded as u1"]);
    const events = await collect((await runtime.as(user).open(runId)).events());
    expect(events.find((event) => event.type === "request.answered")).toMatchObject({
      by: "m1",
      answer: { approve: true },
    });
    expect(events.at(-1).type).toBe("run.finished");
    expect(await manager.requests()).toEqual([]);
  });

  it("passes a denial's reason to the model", async () => {
    const { runtime, runId, id, results, execute } = await parked();
    await (await runtime.as(approver).respond(runId, id, { approve: false, reason: "Too much." })).result();
    expect(results()).toEqual(["Not run. Denied by a person: Too much."]);
    expect(execute).not.toHaveBeenCalled();
  });

  it("is used once, however many click", async () => {
    const { runtime, another, runId, id, execute } = await parked();
    const clicks = await Promise.allSettled(
      [runtime, runtime, another(), another()].map((each) => each.as(approver).respond(runId, id, { approve: true })),
    );
    expect(clicks.flatMap((click: any) => click.reason?.code ?? [])).toEqual(Array(3).fill("request_closed"));
    await (await runtime.as(user).open(runId)).result();
    expect(execute).toHaveBeenCalledOnce();
  });

  it.each([
    [user, undefined, { approve: true }, "forbidden"],
    [{ ...user, user: "root", roles: ["admin"] }, undefined, { approve: true }, "forbidden"],
    [{ ...user, user: "u2" }, undefined, { approve: true }, "not_found"],
    [{ ...approver, tenant: "other" }, undefined, { approve: true }, "not_found"],
    [approver, "stale", { approve: true }, "request_closed"],
    [approver, undefined, { approve: "false" }, "invalid_input"],
    [approver, undefined, { happened: true }, "invalid_input"],
  ])("stays open after a wrong answer: %#", async (who, wrongId, answer, code) => {
    const { runtime, runId, id } = await parked();
    await expect(runtime.as(who).respond(runId, wrongId ?? id, answer as any)).rejects.toMatchObject({ code });
    expect(await runtime.as(approver).requests()).toHaveLength(1);
  });

  it("goes by the policy's word on who may answer", async () => {
    const { runtime, runId, id } = await parked({
      policy: { mayAnswer: ({ identity, requester }) => identity.user === requester },
    });
    expect(await runtime.as(approver).requests()).toEqual([]);
    await expect(runtime.as(approver).respond(runId, id, { approve: true })).rejects.toMatchObject({
      code: "forbidden",
    });
    expect((await (await runtime.as(user).respond(runId, id, { approve: true })).result()).status).toBe("completed");
  });

  it.each(["respond", "recover", "resume"])("is denied after 24 hours, as %s finds", async (way) => {
    const { runtime, runId, id, results, execute } = await parked();
    vi.setSystemTime(Date.now() + 24 * 3_600_000);
    try {
      expect(await runtime.as(approver).requests()).toEqual([]);
      if (way === "respond")
        await expect(runtime.as(approver).respond(runId, id, { approve: true })).rejects.toThrow(/expired/);
      else await (way === "recover" ? runtime.recover() : runtime.as(user).resume(runId));
      expect((await (await runtime.as(user).open(runId)).result()).status).toBe("completed");
    } finally {
      vi.useRealTimers();
    }
    expect(results()).toEqual([expect.stringMatching(/Denied.*expired/)]);
    expect(execute).not.toHaveBeenCalled();
  });

  it("does not apply once a deploy has changed the input", async () => {
    const { another, agent, runId, id, execute } = await parked();
    const input = z.object({ cents: z.int(), currency: z.string().default("EUR") });
    const deployed = another({ agents: [{ ...agent, tools: [{ ...agent.tools![0], input }] }] });
    const again = await (await deployed.as(approver).respond(runId, id, { approve: true })).result();
    expect(again.requests).toMatchObject([{ kind: "approval", input: { cents: 9000, currency: "EUR" } }]);
    expect(again.requests[0].id).not.toBe(id);
    expect(execute).not.toHaveBeenCalled();
  });

  it("is not stranded when it comes while the run is still busy", async () => {
    for (let ticks = 0; ticks < 12; ticks++) {
      let other;
      const onEvent = async (event) => {
        if (event.type !== "request.opened") return;
        for (let count = 0; count < ticks * 3; count++) await null;
        await other.respond(event.runId, event.request.id, { approve: true });
      };
      const pay = tool("pay", () => "paid", { effect: "external", approval: true });
      const { runtime, another } = setUp([calls("pay", "pay"), "done"], [pay], {
        extensions: [{ name: "fast", onEvent }],
      });
      other = another();
      const { id } = await runtime.start("a", "go");
      await vi.waitFor(async () => expect((await runtime.get(id)).status).toBe("completed"), {
        interval: 5,
        timeout: 10_000,
      });
    }
  });
});

it("a question is answered by the run's user, and the answer is the call's result", async () => {
  const { runtime, results } = setUp([call("ask"), "done"], [tool("ask", (_, ctx) => ctx.ask("Which colour?"))]);
  const { runId, requests } = await runtime.as(user).run("a", "go");
  expect(requests).toMatchObject([{ kind: "question", question: "Which colour?" }]);
  expect(await runtime.as(approver).requests()).toEqual([]);
  await (await runtime.as(user).respond(runId, requests[0].id, { text: "蓝色" })).result();
  expect(results()).toEqual(["蓝色"]);
});

describe("after a deploy", () => {
  it("a missing agent is named, the answer is kept, and the run goes on where the agent is", async () => {
    const { runtime, another, runId, id, execute } = await parked();
    const bare = another({ agents: [] });
    const handle = await bare.as(approver).respond(runId, id, { approve: true });
    await expect(handle.result()).rejects.toMatchObject({ code: "unknown_agent" });
    await expect(bare.as(user).resume(runId)).rejects.toThrow(/no agent named "a"/);
    expect(await bare.recover()).toEqual({ resumed: [], skipped: [{ runId, reason: expect.stringContaining('"a"') }] });
    expect((await (await runtime.recover()).resumed[0].result()).status).toBe("completed");
    expect(execute).toHaveBeenCalledOnce();
  });

  it("a missing tool is named, and the run stays resumable", async () => {
    const { runtime, another, agent, runId, id, execute } = await parked();
    const handle = await another({ agents: [{ ...agent, tools: [] }] })
      .as(approver)
      .respond(runId, id, { approve: true });
    expect(await handle.result()).toMatchObject({
      reason: "tool_missing",
      error: { message: expect.stringContaining("refund") },
    });
    expect((await (await runtime.as(user).resume(runId)).result()).status).toBe("completed");
    expect(execute).toHaveBeenCalledOnce();
  });
});

describe("tenants and users", () => {
  it.each([
    [{ tenant: "other", user: "u1", roles: ["admin", "approver"] }, false],
    [{ tenant: "acme", user: "u2" }, false],
    [approver, false],
    [{ tenant: "acme", user: "root", roles: ["admin"] }, true],
    [user, true],
  ])("%j sees the run: %s", async (who, sees) => {
    const { runtime, runId } = await parked();
    const view = runtime.as(who);
    expect(await view.runs()).toHaveLength(Number(sees));
    const looks = await Promise.allSettled([view.open(runId), view.get(runId), view.resume(runId)]);
    expect(looks.map((look: any) => look.reason?.code)).toEqual(Array(3).fill(sees ? undefined : "not_found"));
  });

  it("keep sessions of one name apart", async () => {
    const { runtime, model } = setUp(() => "ok");
    await runtime.as(user).run("a", "secret", { sessionId: "s" });
    await runtime.as({ ...user, tenant: "other" }).run("a", "hello", { sessionId: "s" });
    expect(model.requests[1].messages).toHaveLength(1);
    await expect(runtime.as({ ...user, user: "u2" }).start("a", "hi", { sessionId: "s" })).rejects.toMatchObject({
      code: "forbidden",
    });
    expect(await runtime.runs()).toEqual([]);
  });

  it("give an approver no history and no control through the handle", async () => {
    const { runtime, runId, id } = await parked();
    const handle = await runtime.as(approver).respond(runId, id, { approve: true });
    expect((await collect(handle.events())).map((event) => event.type)).toEqual(["run.waiting", "run.finished"]);
    await expect(handle.send("hi")).rejects.toMatchObject({ code: "forbidden" });
    await expect(handle.cancel()).rejects.toMatchObject({ code: "forbidden" });
  });
});

it("an expired approval does not lock its session when nobody calls recover", async () => {
  const pay = tool("pay", () => "paid", { effect: "external", approval: true });
  const { runtime } = setUp([call("pay"), "Not paid", "Hello"], [pay], { policy: { approvalTtlMs: 200 } });
  await runtime.run("a", "Pay", { sessionId: "s" });
  await until(async () => expect((await runtime.run("a", "Hi", { sessionId: "s" })).text).toBe("Hello"), 5_000);
});

it("an approver is not shown the question that the run then asks its user", async () => {
  const tools = [
    tool("pay", () => "paid", { effect: "external", approval: true }),
    tool("ask", (_, ctx) => ctx.ask("Your PIN?")),
  ];
  const { runtime } = setUp([call("pay"), call("ask")], tools);
  const { runId, requests } = await runtime.as({ tenant: "t", user: "ann" }).run("a", "Pay");
  const run = await runtime
    .as({ tenant: "t", user: "boss", roles: ["approver"] })
    .respond(runId, requests[0].id, { approve: true });
  expect(await run.result()).toMatchObject({ status: "waiting", requests: [] });
});
