import fc from "fast-check";
import { defineTeam } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, test } from "vitest";
import { mergePlan, readPlan } from "../../src/team/read-plan.js";
import { jsonIn } from "../../src/team/submissions.js";
import { call, collect, tool } from "../support/runtime.js";
import { movesOf, planOf, setUpTeam, submit } from "./support.js";

const plansIn = (events) => events.filter(({ type }) => type === "plan.made");
const many = Object.fromEntries(Array.from({ length: 51 }, (_, index) => [index, []]));
const twice = { tasks: [1, "1"].map((id) => ({ id, description: "do it", dependsOn: [] })) };

describe("a plan", () => {
  test.each([
    [planOf({ a: ["c"], b: ["a"], c: ["b"] }), "cycle: a → c → b → a"],
    [planOf({ a: ["a"] }), "cycle: a → a"],
    [planOf({ a: ["z"] }), 'unknown dependency "z"'],
    [twice, 'The id "1" is repeated'],
    [planOf(many), "51 tasks; the limit is 50"],
    [{ tasks: [] }, "at least one task"],
    [{ tasks: [{ id: 1 }] }, 'description of task "1"'],
  ])("with a flaw goes back with the cause, as a call or as text (%#)", async (plan, cause) => {
    for (const flawed of [call("submit_plan", plan), JSON.stringify(plan)]) {
      const { runtime, models } = setUpTeam({ orchestrator: [flawed, submit({ a: [] })] });
      expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed", text: "The answer." });
      expect((models.orchestrator.requests[1].messages.at(-1) as any).content).toContain(cause);
      expect(models.worker.requests).toHaveLength(1);
    }
  });

  test.each([
    call("submit_plan", planOf({ 1: [], 2: [1] })),
    call("submit_plan", { tasks: JSON.stringify(planOf({ 1: [], 2: [1] }).tasks) }),
    `好的，计划如下 {见下}：\n\`\`\`json\n{"tasks": [{"id": 1, "description": "do 1 {\\"x\\"}"}, {"id": "2", "description": "do 2", "dependsOn": [1],},]}\n\`\`\`\n完毕。`,
    JSON.stringify({ name: "submit_plan", arguments: planOf({ 1: [], 2: ["1"] }) }),
  ])("is read with ids of either type, and from plain text (%#)", async (reply) => {
    const { runtime } = setUpTeam({ orchestrator: [reply] });
    const [plan] = plansIn(await collect((await runtime.start("team", "Go")).events()));
    expect(plan.tasks).toMatchObject([
      { id: "1", dependsOn: [] },
      { id: "2", dependsOn: ["1"] },
    ]);
  });

  test("that never comes fails the run after three tries, and a resume tries again", async () => {
    const { runtime } = setUpTeam({
      orchestrator: ["Hello", "Hello?", '{"tasks": [{"id": 1, "descr', submit({ a: [] })],
    });
    const failed = await runtime.run("team", "Go");
    expect(failed).toMatchObject({ status: "failed", reason: "no_plan" });
    expect(await (await runtime.resume(failed.runId)).result()).toMatchObject({ status: "completed" });
  });

  test("is not waited for when the model is down", async () => {
    const { runtime } = setUpTeam({ orchestrator: [new Error("No key")] });
    expect(await runtime.run("team", "Go")).toMatchObject({
      reason: "model_error",
      error: { message: expect.stringContaining("No key") },
    });
  });

  test("can be handed in beside many tools, and under a policy that knows only the host's", async () => {
    const tools = Array.from({ length: 30 }, (_, index) => tool(`look_${index}`, () => ""));
    const policy = { allowTools: tools.map(({ name }) => name), check: () => "deny" };
    const { runtime, models } = setUpTeam({ orchestrator: [submit({ a: [] })], tools }, { policy });
    expect(await runtime.run("team", "look")).toMatchObject({ status: "completed" });
    expect(models.orchestrator.requests[0].tools.map(({ name }) => name)).toContain("submit_plan");
  });
});

describe("a new plan", () => {
  const worker = ({ task }) => (task === "b" ? new Error("broken") : `${task} done`);

  test("is made around the finished work once a task has failed twice", async () => {
    const orchestrator = [submit({ a: [], b: ["a"], c: ["b"] }), submit({ a: [], d: ["a"] })];
    const { runtime, models, briefs } = setUpTeam({ orchestrator, worker });
    const run = await runtime.start("team", "Go");
    const events = await collect(run.events());
    expect(await run.result()).toMatchObject({ status: "completed" });
    expect(movesOf(events, "b")).toEqual(["running", "failed", "running", "failed"]);
    expect(movesOf(events, "c")).toEqual(["cancelled"]);
    expect(briefs("a")).toHaveLength(1);
    expect(briefs("d")[0]).toContain("a done");
    expect((models.orchestrator.requests[1].messages[0] as any).content).toMatch(/a done.*do b.*model_error.*do c/s);
  });

  test("cannot make the final check easier", async () => {
    const easier = call("submit_plan", { ...planOf({ d: [] }), finalGoalCheck: "Anything goes." });
    const { runtime, models } = setUpTeam({ orchestrator: [submit({ b: [] }), easier], worker });
    await runtime.run("team", "Go");
    expect(models.coordinator.requests[0].messages[0].content).toMatch(/# Final check\nAll is done\.$/);
  });

  test("is made at most maxReplans times", async () => {
    const { runtime, models } = setUpTeam({ orchestrator: () => submit({ a: [], b: [], c: ["b"] }), worker });
    expect(await runtime.run("team", "Go")).toMatchObject({
      status: "failed",
      reason: "task_failed",
      text: expect.stringContaining("a done"),
      error: { message: expect.stringMatching(/Task "b" failed.*model_error.*Not started: "c"/s) },
    });
    expect(models.orchestrator.requests).toHaveLength(3);
    expect(models.coordinator.requests).toHaveLength(0);
  });

  test("comes from the application's planner, which is told what became of the last", async () => {
    const asked: any[] = [];
    const planner = (request) => planOf(asked.push(request) === 1 ? { a: [], b: [] } : { d: ["a"] });
    const { runtime } = setUpTeam({ planner, worker });
    expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    expect(asked).toMatchObject([
      { goal: "Go", completed: [], failed: [] },
      { completed: [{ id: "a", summary: "a done" }], failed: [{ id: "b", setbacks: { length: 2 } }] },
    ]);
  });
});

test.each([
  [() => planOf({ a: ["a"] }), "cycle"],
  [() => Promise.reject(new Error("no planner today")), "no planner today"],
  [() => new Promise(() => {}), "timeout"],
])("a planner that fails ends the run with the cause (%#)", async (planner, cause) => {
  const { runtime } = setUpTeam({ planner, taskTimeoutMs: 50 });
  expect(await runtime.run("team", "Go")).toMatchObject({
    reason: "no_plan",
    error: { message: expect.stringContaining(cause) },
  });
});

test.each([
  [{ planner: planOf({ a: ["b"] }) }, "unknown dependency"],
  [{ concurrency: 0 }, "concurrency"],
  [{ worker: {} }, '"worker" is not a setting'],
  [{ roles: { worker: false } }, 'roles.worker of team "team" must be an object'],
  [{ roles: { critic: { prompt: "" } } }, '"prompt" is not a setting'],
])("a team with a wrong setting is refused as it is defined (%#)", (settings: any, cause) => {
  expect(() => defineTeam({ name: "team", model: scriptedModel([]), ...settings })).toThrow(cause);
});

test("any JSON is a plan or gets a cause, and what is accepted stays a valid graph when merged", () => {
  const id = fc.oneof(fc.nat(5), fc.constantFrom("1", "1-2", "__proto__"));
  const task = fc.record({ id, description: fc.constantFrom("x", "y"), dependsOn: fc.array(id, { maxLength: 2 }) });
  const given = fc.oneof(
    fc.jsonValue(),
    fc.record({ tasks: fc.array(fc.oneof({ arbitrary: task, weight: 9 }, fc.jsonValue()), { maxLength: 4 }) }),
  );
  const completed = ["1", "2"].map((each) => ({ id: each, description: "x", dependsOn: [] }));
  let accepted = 0;
  const property = fc.property(given, fc.string(), (value, prose) => {
    const plan = readPlan(value, { roles: ["worker", "other"], completed: ["1", "2"] });
    if (typeof plan === "string") return plan.endsWith(".");
    accepted++;
    expect(jsonIn(`${prose.replace(/[{}]/g, "")}${JSON.stringify(value)}${prose}`, "tasks")).toEqual(value);
    const tasks = mergePlan(completed, plan.tasks);
    expect(readPlan({ tasks }, { roles: ["worker"], completed: [] })).toMatchObject({ tasks });
    return true;
  });
  fc.assert(property, { seed: 5, numRuns: 2_000 });
  expect(accepted).toBeGreaterThan(50);
});
