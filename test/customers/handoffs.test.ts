import { createRuntime, defineAgent, defineWorkflow } from "tsmanus";
import { crashTest, memoryStore, replay, scriptedModel } from "tsmanus/testing";
import { expect, it, onTestFinished } from "vitest";
import { intercepted } from "../crash/support/stores.js";
import { call, calls, collect, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

const toBilling = call("transfer_to_billing");

function agentsOf(ofTriage, ofBilling, { triage: first = {}, billing: second = {} }: any = {}) {
  const paid: string[] = [];
  const refund = tool("refund", (_, { agent }) => paid.push(agent), { effect: "external", approval: true });
  const models = { triage: scriptedModel(ofTriage), billing: scriptedModel(ofBilling) };
  const rest = { tools: [refund], handoffs: ["triage"], ...second };
  const billing = defineAgent({ name: "billing", instructions: "Bills.", model: models.billing, ...rest });
  const triage = defineAgent({
    name: "triage",
    instructions: "Sort.",
    model: models.triage,
    handoffs: [billing],
    ...first,
  });
  return { agents: [triage], models, paid };
}

function desk(...given: Parameters<typeof agentsOf>) {
  const parts = agentsOf(...given);
  const writes: string[][] = [];
  const store = intercepted(memoryStore(), (append, pass) => {
    writes.push(append.entries.map(({ type }) => type));
    return pass();
  });
  function another() {
    const runtime = createRuntime({ agents: parts.agents, store });
    onTestFinished(() => runtime.close());
    return runtime;
  }
  return { ...parts, store, writes, another, runtime: another() };
}

it("passes the conversation on in one write, as an event, and for later turns", async () => {
  const { runtime, another, models, writes, paid, store, agents } = desk(
    [toBilling],
    [call("refund"), "Paid.", "Bye."],
  );
  const run = await runtime.start("triage", "Refund me", { sessionId: "s" });
  const [request] = (await run.result()).requests;
  expect(writes.find((types) => types.includes("run.transferred"))?.slice(-2)).toEqual([
    "tool.finished",
    "run.transferred",
  ]);
  const events = await collect(run.events());
  expect(events.filter(({ type }) => type === "run.transferred")).toMatchObject([{ from: "triage", to: "billing" }]);
  expect(models.billing.requests[0]).toMatchObject({ system: "Bills.", messages: [{ content: "Refund me" }, {}, {}] });

  const later = another();
  expect((await (await later.respond(run.id, request.id, { approve: true })).result()).text).toBe("Paid.");
  const next = await later.run("triage", "Thanks", { sessionId: "s" });
  expect([next.text, paid]).toEqual(["Bye.", ["billing"]]);
  expect(await later.get(next.runId)).toMatchObject({ agent: "billing", via: "triage" });
  expect([(await later.prompt(run.id, 1)).system, (await later.prompt(run.id, 2)).system]).toEqual(["Sort.", "Bills."]);
  for (const runId of [run.id, next.runId])
    expect((await replay({ store, runId }, { agents })).differences).toEqual([]);
});

it("goes back to the first agent where the specialist hands back", async () => {
  const { runtime } = desk([toBilling, "Back.", "Still me."], [call("transfer_to_triage")]);
  expect((await runtime.run("triage", "Hi", { sessionId: "s" })).text).toBe("Back.");
  expect((await runtime.run("triage", "And?", { sessionId: "s" })).text).toBe("Still me.");
});

it("refuses a sixth hand-off in a run, and ends a model that insists", async () => {
  const { runtime, models } = desk(
    () => toBilling,
    () => call("transfer_to_triage"),
  );
  const run = await runtime.start("triage", "Hi");
  expect((await collect(run.events())).filter(({ type }) => type === "run.transferred")).toHaveLength(5);
  expect((await run.result()).reason).toBe("stuck");
  expect(JSON.stringify(models.billing.requests.at(-1).messages)).toContain("Answer the user yourself");
});

it("finishes the reply's other calls as the agent that made them, approvals too", async () => {
  const notes: string[] = [];
  const note = tool("note", (_, { agent }) => notes.push(agent), { effect: "write", approval: true });
  const script = [calls("transfer_to_billing", "note", "transfer_to_billing")];
  const { runtime } = desk(script, ["Here."], { triage: { tools: [note] } });
  const { runId, requests } = await runtime.run("triage", "Hi");
  expect((await runtime.get(runId)).agent).toBe("triage");
  const run = await runtime.respond(runId, requests[0].id, { approve: true });
  expect([(await run.result()).text, notes]).toEqual(["Here.", ["triage"]]);
});

it("neither offers nor keeps a specialist for a user who lacks its role", async () => {
  const script = [toBilling, "No.", toBilling, "Triage again."];
  const { runtime, models } = desk(script, ["Yes."], { billing: { roles: ["gold"] } });
  const [plain, gold] = [[], ["gold"]].map((roles) => runtime.as({ tenant: "t", user: "u", roles }));
  expect((await plain.run("triage", "Hi")).text).toBe("No.");
  expect(models.triage.requests[0].tools).toEqual([]);
  expect((await gold.run("triage", "Hi", { sessionId: "s" })).text).toBe("Yes.");
  expect((await plain.run("triage", "Hi", { sessionId: "s" })).text).toBe("Triage again.");
});

it("gives an edit of the turn that was passed on to the first agent again", async () => {
  const { runtime } = desk([toBilling, "Shipping."], ["Bills."]);
  const { runId } = await runtime.run("triage", "My bill");
  expect((await runtime.run("triage", "My parcel", { replaces: runId })).text).toBe("Shipping.");
});

it.each([
  ["token_budget", { tokenBudget: 50 }],
  ["step_timeout", { stepTimeoutMs: 20 }],
])("holds the specialist to its own limits: %s", async (reason, limits) => {
  const { runtime } = desk([toBilling], () => call("slow"), { billing: { limits, tools: [tool("slow", never)] } });
  expect((await runtime.run("triage", "Hi")).reason).toBe(reason);
});

it("starts what a specialist has scheduled", async () => {
  const remind = tool("remind", (_, ctx) => ctx.schedule({ input: "Remind", at: Date.now() }), { effect: "write" });
  const { agents, models } = agentsOf([toBilling], [call("remind"), "Later.", "Now."], {
    billing: { tools: [remind] },
  });
  const runtime = createRuntime({ agents, store: memoryStore() });
  onTestFinished(() => runtime.close());
  await runtime.run("triage", "Hi");
  await until(() => expect(models.billing.requests[2].messages.at(-1).content).toBe("Remind"));
});

it("erases the files of every agent that had the conversation", async () => {
  const erased: string[] = [];
  const eraseFiles = async ({ agent }) => void erased.push(agent);
  const { runtime } = desk([toBilling], ["Hi."], { triage: { eraseFiles }, billing: { eraseFiles } });
  await runtime.erase({ sessionId: (await runtime.run("triage", "Hi")).sessionId });
  expect(erased).toEqual(["triage", "billing"]);
});

it.each([
  ["nobody", "has no agent of that name"],
  ["a", "itself"],
  [defineWorkflow({ name: "w", run: () => "" }), "a workflow"],
])("refuses a hand-off to %o", (target, why) => {
  const agents = [defineAgent({ name: "a", model: scriptedModel([]), handoffs: [target] })];
  expect(() => createRuntime({ agents, store: memoryStore() })).toThrow(why);
});

it("survives a crash at every write", async () => {
  const report = await crashTest(() => {
    const { agents, paid } = agentsOf([toBilling], [call("refund"), "Paid."]);
    const check = (result) => {
      expect(result.text).toBe("Paid.");
      expect(paid.filter((agent) => agent !== "billing")).toEqual([]);
    };
    return { agents, input: "Refund me", check };
  });
  expect(report.writes).toBeGreaterThan(4);
});
