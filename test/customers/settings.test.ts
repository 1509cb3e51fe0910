import { join } from "node:path";
import { agentTool, createRuntime, defineAgent } from "tsmanus";
import { ark } from "tsmanus/models";
import { fakeClock, memoryStore, replay, saveRecording, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { scratchDir } from "../support/environment.js";
import { call, collect, never, setUp, tool } from "../support/runtime.js";
import { untilTrue } from "../support/until.js";

const ann = { tenant: "acme", user: "ann" };
const look = tool("look", () => "a view");
const refund = tool("refund", () => "paid", { effect: "external", approval: true });
const always = (text) => () => text;
const exported = async (view, scope) => (await collect(view.export(scope))).join("");

describe("settings that are functions of the run", () => {
  it("give each tenant its instructions, model and tools", async () => {
    const models = { acme: scriptedModel(["A"]), beta: scriptedModel([call("refund"), "B"]) };
    const agent = {
      instructions: async ({ user, context }) => `You serve ${user} in ${context.locale}.`,
      model: ({ tenant }) => models[tenant],
      tools: ({ roles }) => (roles.includes("staff") ? [look, refund] : [look]),
    };
    const { runtime } = setUp([], [], { agent });
    await runtime.as({ ...ann, roles: ["staff"] }).run("a", "Hi", { context: { locale: "zh" } });
    const result = await runtime.as({ tenant: "beta", user: "bo" }).run("a", "Hi", { context: { locale: "en" } });
    const seen = ({ requests: [first] }) => [first.system, first.tools.map(({ name }) => name)];
    expect(seen(models.acme)).toEqual(["You serve ann in zh.", ["look", "refund"]]);
    expect(seen(models.beta)).toEqual(["You serve bo in en.", ["look"]]);
    expect(result).toMatchObject({ status: "completed", requests: [] });
    expect(models.beta.requests[1].messages.at(-1).content).toContain('no tool named "refund"');
  });

  it("are asked once for a run's steps, and keep the start of the prompt the same", async () => {
    let asked = 0;
    const agent = { instructions: () => `Call ${++asked}.`, tools: () => [look], citations: true };
    const { runtime, model } = setUp([call("look"), "One.", "Two."], [], { agent });
    await runtime.run("a", "Hi");
    await runtime.run("a", "Hi");
    const [first, second, third] = model.requests;
    expect(second.system).toBe(first.system);
    expect(third.system).toBe(first.system.replace(/1\.$/, "2."));
    expect(third.tools).toEqual(first.tools);
  });

  it.each([
    ["throws", { instructions: () => Promise.reject(new Error("the database is down")) }, "the database is down"],
    ["gives no model", { model: () => undefined }, "its model function gave undefined"],
    ["gives a name for a model", { model: () => "gpt" }, "must be a model"],
    ["gives a tool twice", { tools: () => [look, look] }, 'two tools named "look"'],
    ["gives a tool that the policy does not list", { tools: () => [refund] }, "allowTools"],
  ])("fail the run where one %s, and tell only an admin why", async (_, agent, cause) => {
    const { runtime } = setUp(["Done."], [], { agent, policy: { allowTools: ["look"] } });
    const { runId, reason, error } = await runtime.as(ann).run("a", "Hi");
    expect([reason, error.message]).toEqual(["settings_error", expect.not.stringContaining(cause)]);
    expect((await runtime.as({ ...ann, roles: ["admin"] }).get(runId)).error.message).toContain(cause);
  });

  it("fail the run where one hangs, and a resume asks again", async () => {
    const clock = fakeClock();
    const answers = [never, always("Be brief.")];
    const { runtime } = setUp(["Done."], [], { clock, agent: { instructions: () => answers.shift()() } });
    const run = await runtime.start("a", "Hi");
    await untilTrue(() => answers.length === 1);
    await clock.advance(30_000);
    expect((await run.result()).reason).toBe("settings_error");
    expect((await (await runtime.resume(run.id)).result()).text).toBe("Done.");
  });

  it("deny an approved call whose tool the plan has lost meanwhile, and the result says so", async () => {
    let plan = [refund];
    const { runtime, results } = setUp([call("refund"), "Sorry."], [], { agent: { tools: () => plan } });
    const [request] = (await runtime.run("a", "Refund")).requests;
    plan = [];
    const result = await (await runtime.respond(request.runId, request.id, { approve: true })).result();
    expect(result.voidedApprovals).toEqual([{ requestId: request.id, callId: "1.1", tool: "refund", cause: "denied" }]);
    expect(results()[0]).toMatch(/had approved.*no longer available/s);
  });

  it("may give another agent as a tool, whose wait goes on, and is erased, in a new process", async () => {
    const clerk = defineAgent({ name: "clerk", model: scriptedModel([call("refund"), "Paid."]), tools: [refund] });
    const asTool = agentTool(clerk);
    const { runtime, another } = setUp([call("clerk", { task: "Pay" }), "Done."], [], {
      agent: { tools: () => [asTool] },
    });
    const [request] = (await runtime.run("a", "Refund")).requests;
    expect((await (await another().respond(request.runId, request.id, { approve: true })).result()).text).toBe("Done.");
    expect((await another().erase({ sessionId: request.sessionId })).sessions).toBe(1);
  });
});

describe.each(KINDS)("what the model saw, on %s", (kind) => {
  it("is shown after a deploy, stored once in a session, and erased with it", async (context) => {
    const store = await storeAt(freshStoreUrl(context, kind));
    const texts = ["Serve Ann Lee.", "Serve Ms Lee.", "Serve Ann Lee."];
    const agent = { instructions: () => texts.shift() ?? "Today's.", tools: () => (texts.length === 2 ? [look] : []) };
    const { runtime } = setUp([call("look"), "1", "2", "3"], [], { store, agent });
    const runs = [];
    for (const text of ["a", "b", "c"]) runs.push(await runtime.run("a", text, { sessionId: "s" }));
    const prompts = await Promise.all(runs.map(({ runId }) => runtime.prompt(runId, 1)));
    expect(prompts.map(({ system, tools }) => [system, tools])).toEqual([
      ["Serve Ann Lee.", ["look"]],
      ["Serve Ms Lee.", []],
      ["Serve Ann Lee.", []],
    ]);
    expect((await exported(runtime, { sessionId: "s" })).match(/Serve Ann Lee/g)).toHaveLength(1);
  });

  it("is stored once for all sessions where it is fixed", async (context) => {
    const store = await storeAt(freshStoreUrl(context, kind));
    const { runtime, another, agent } = setUp(["1", "2"], [], { store });
    const runs = [await runtime.run("a", "Hi"), await runtime.run("a", "Hi")];
    await runtime.erase({ sessionId: runs[0].sessionId });
    const deployed = another({ agents: [{ ...agent, instructions: "Be long." }] });
    expect((await deployed.prompt(runs[1].runId, 1)).system).toBe("Be brief.");
    expect(await exported(runtime, { tenant: "default" })).not.toContain("Be brief.");
  });
});

it("keeps a tenant's key out of the journal, and the instructions out of a user's export", async () => {
  const model = () => ({ ...ark("doubao", { apiKey: "sk-tenant-secret" }), generate: scriptedModel(["Hi."]).generate });
  const { runtime } = setUp([], [], { agent: { model, instructions: always("Never give over 10%.") } });
  expect((await runtime.as(ann).run("a", "Hi")).text).toBe("Hi.");
  const whole = await exported(runtime, { tenant: "acme" });
  expect([whole.includes("Never give"), whole.includes("sk-tenant")]).toEqual([true, false]);
  expect(await exported(runtime.as(ann), { user: "ann" })).not.toContain("Never give");
});

it.each([
  ["fixed", (text) => text],
  ["per-run", always],
])("a replay shows the %s instructions that the model saw", async (_, form) => {
  const settings = { instructions: form("Be brief.\nSay sorry."), tools: form([look]) };
  const { runtime, store, agent } = setUp([call("look"), "Done."], [], { agent: settings });
  const { runId } = await runtime.run("a", "Hi");
  const path = join(scratchDir(), "run.jsonl");
  await saveRecording(path, { store, runId });
  expect((await replay(path, { agents: [agent] })).differences).toEqual([]);
  const { differences } = await replay(path, { agents: [{ ...agent, instructions: form("Be brief.\nSay thanks.") }] });
  expect(differences).toMatchObject([{ kind: "prompt", recorded: "Say sorry.", now: "Say thanks." }]);
});

it("an agent with roles is started, scheduled and listed only by those who have one", async () => {
  const model = scriptedModel(["Done."]);
  const agents = [defineAgent({ name: "open", model }), defineAgent({ name: "payroll", model, roles: ["staff"] })];
  const runtime = createRuntime({ agents, store: memoryStore() });
  onTestFinished(() => runtime.close());
  for (const outsider of [runtime.as(ann), runtime.as({ ...ann, roles: ["admin"] })]) {
    expect(outsider.agents().map(({ name }) => name)).toEqual(["open"]);
    await expect(outsider.start("payroll", "Hi")).rejects.toMatchObject({ code: "forbidden" });
    await expect(outsider.schedule({ agent: "payroll", input: "Hi", at: Date.now() })).rejects.toMatchObject({
      code: "forbidden",
    });
    await expect(outsider.start("other", "Hi")).rejects.toThrow("(it has: open)");
  }
  expect((await runtime.as({ ...ann, roles: ["staff"] }).run("payroll", "Hi")).text).toBe("Done.");
});
