import { agentTool, defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { authenticate, served } from "../server/support.js";
import { call, setUp, tool } from "../support/runtime.js";

const ann = { tenant: "acme", user: "ann" };
const annAsApprover = { ...ann, roles: ["approver", "admin"] };
const max = { tenant: "acme", user: "max", roles: ["approver", "admin"] };

/** Ann's run, waiting on one call of `pay`: its own, or that of a child. */
async function waiting(settings, { policy = {}, inChild = false, execute = vi.fn(() => "paid") as any } = {}) {
  const pay = tool("pay", execute, { effect: "external", ...settings });
  const script = [call("pay", { cents: 9900 }), "done"];
  const clerk = agentTool(defineAgent({ name: "clerk", model: scriptedModel(script), tools: [pay] }));
  const { runtime } = inChild
    ? setUp([call("clerk", { task: "Pay." }), "done"], [clerk], { policy })
    : setUp(script, [pay], { policy });
  const { runId, requests } = await runtime.as(ann).run("a", "go");
  const answer = async (who, given, { id } = requests[0]) => (await runtime.as(who).respond(runId, id, given)).result();
  return { runtime, runId, request: requests[0], execute, answer };
}

describe.each([false, true])("a confirmation (in a child: %s)", (inChild) => {
  it("is for the run's own user alone, who needs no role", async () => {
    const { runtime, request, answer, execute } = await waiting({ approver: "requester" }, { inChild });
    expect(request).toMatchObject({ kind: "approval", approver: "requester" });
    expect([await runtime.as(ann).requests(), await runtime.as(max).requests()]).toMatchObject([[request], []]);
    await expect(answer(max, { approve: true })).rejects.toThrow("Only the user whose run it is may");
    expect(execute).not.toHaveBeenCalled();
    expect((await answer(ann, { approve: true })).status).toBe("completed");
    expect(execute).toHaveBeenCalledOnce();
  });

  it("does not stand in for the approver whom the policy asks for", async () => {
    const policy = { check: ({ tool }) => (tool === "pay" ? "ask" : undefined) };
    const { answer, execute } = await waiting({ approver: "requester" }, { inChild, policy });
    const [second] = (await answer(ann, { approve: true })).requests;
    await expect(answer(ann, { approve: true }, second)).rejects.toMatchObject({ code: "forbidden" });
    expect(execute).not.toHaveBeenCalled();
    expect((await answer(max, { approve: true }, second)).status).toBe("completed");
  });
});

describe("a confirmation", () => {
  it("is not moved to others by mayAnswer", async () => {
    const policy = { mayAnswer: ({ identity }) => identity.user === "max" };
    const { answer } = await waiting({ approver: "requester" }, { policy });
    await expect(answer(max, { approve: true })).rejects.toMatchObject({ code: "forbidden" });
    expect((await answer(ann, { approve: true })).status).toBe("completed");
  });

  it("is asked only where the tool's approval says so, and never settles an outcome", async () => {
    const execute = vi.fn(() => Promise.reject(new Error("reset")));
    const { request, answer } = await waiting({ approver: "requester", approval: () => false }, { execute });
    expect(request.kind).toBe("outcome");
    await expect(answer(ann, { happened: false })).rejects.toThrow('role "approver"');
  });

  it("is given over HTTP, and through useChat", async () => {
    const pay = tool("pay", () => "paid", { effect: "external", approver: "requester" });
    const { api } = await served([call("pay"), call("pay"), "done"], [pay], { server: { authenticate } });
    const user = api.as("acme/ann");
    const { runId, requests } = await user.run("Go", { sessionId: "s" });
    const path = `/v1/runs/${runId}/requests/${requests[0].id}`;
    expect((await api.as("acme/max/approver,admin").post(path, { approve: true })).status).toBe(403);
    expect((await user.post(path, { approve: true })).status).toBe(200);
    const approval = { id: (await user.result(runId)).requests[0].id, approved: true };
    const message = { role: "assistant", parts: [{ type: "tool-pay", state: "approval-responded", approval }] };
    expect(await (await user.send("POST", "/api/chat", { id: "s", message })).text()).toContain('"completed"');
  });

  it("takes no other approver", () => {
    expect(() => tool("pay", () => "", { approver: "manager" })).toThrow('must be "requester"');
  });
});

describe.each([
  ["approval", { approval: true }, undefined, { approve: true }],
  ["outcome", {}, () => Promise.reject(new Error("reset")), { happened: true }],
])("an approver's own %s", (_, settings, execute, given) => {
  it.each([false, true])("is for another approver (in a child: %s)", async (inChild) => {
    const { runtime, answer } = await waiting(settings, { inChild, execute });
    expect(await runtime.as(annAsApprover).requests()).toEqual([]);
    await expect(answer(annAsApprover, given)).rejects.toMatchObject({
      code: "forbidden",
      message: expect.stringContaining("their own run"),
    });
    expect((await answer(max, given)).status).toBe("completed");
  });

  it("is theirs with selfApproval, which still takes the role", async () => {
    const { answer } = await waiting(settings, { policy: { selfApproval: true }, execute });
    await expect(answer(ann, given)).rejects.toThrow('role "approver"');
    expect((await answer(annAsApprover, given)).status).toBe("completed");
  });
});

it("a refusal by mayAnswer names the policy, and not a role that the caller has", async () => {
  const { answer } = await waiting({ approval: true }, { policy: { mayAnswer: () => false } });
  await expect(answer(max, { approve: true })).rejects.toThrow("The host's policy does not allow it");
});

describe("an answer with a field that its request does not take", () => {
  it.each([{ edit: { cents: 4000 } }, { happened: true }, { text: "only 4000" }, { cents: null }])(
    "is refused: %j",
    async (extra) => {
      const { runtime, answer, execute } = await waiting({ approval: true });
      await expect(answer(max, { approve: true, ...extra })).rejects.toThrow(`no field "${Object.keys(extra)[0]}"`);
      expect([await runtime.as(max).requests(), execute.mock.calls]).toMatchObject([[{ kind: "approval" }], []]);
    },
  );

  it("is a 400 that names the field", async () => {
    const { api } = await served([call("pay")], [tool("pay", () => "paid", { effect: "external", approval: true })]);
    const { runId, requests } = await api.run();
    const answer = await api.post(`/v1/runs/${runId}/requests/${requests[0].id}`, { approve: true, input: { cents: 1 } });
    expect(answer).toMatchObject({ status: 400, body: { code: "invalid_input", field: "input" } });
    expect((await api.result(runId)).status).toBe("waiting");
  });
});
