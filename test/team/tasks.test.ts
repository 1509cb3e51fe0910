import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { call, collect, deferred, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { movesOf, pass, planOf, reject, setUpTeam, submit } from "./support.js";

describe("a task", () => {
  test("starts as soon as its dependencies are done, and sees their results in plan order", async () => {
    const cStarted = deferred();
    const handBack = tool("hand_back", (_, ctx) => ctx.endRun({ text: "a done", files: ["a.txt"] }));
    const worker = async ({ task }) => {
      if (task === "c") cStarted.resolve();
      if (task !== "a") return `${task} done`;
      await cStarted.promise;
      return call("hand_back");
    };
    const planner = planOf({ a: [], b: [], c: ["b"], d: ["b", "a"] });
    const { runtime, briefs } = setUpTeam({ planner, worker, tools: [handBack] });
    expect(await runtime.run("team", "The goal")).toMatchObject({ status: "completed", files: ["a.txt"] });
    expect(briefs("d")[0]).toMatch(/The goal.*a done\nFiles: a.txt.*b done.*do d$/s);
    expect(briefs("d")[0]).not.toMatch(/c done|do [abc]/);
  });

  test("is one of four at most", async () => {
    const gate = deferred();
    const planner = planOf(Object.fromEntries([..."abcdefg"].map((id) => [id, []])));
    const { runtime, models } = setUpTeam({ planner, worker: () => gate.promise.then(() => "done") });
    const run = await runtime.start("team", "Go");
    await until(() => expect(models.worker.requests).toHaveLength(4));
    gate.resolve();
    let running = 0;
    const moves = (await collect(run.events())).filter(({ type }) => type === "task.moved");
    const counts = moves.map(({ to }) => (to === "running" ? ++running : to === "completed" ? --running : running));
    expect(Math.max(...counts)).toBe(4);
    expect(await run.result()).toMatchObject({ status: "completed" });
  });

  test("that times out holds up only its dependants, and goes on after a resume", async () => {
    let isStuck = true;
    const worker = ({ task }) => (task === "a" && isStuck ? never() : "done");
    const { runtime, briefs } = setUpTeam({
      planner: planOf({ a: [], b: ["a"], c: [] }),
      worker,
      taskTimeoutMs: 1_000,
    });
    const run = await runtime.start("team", "Go");
    const events = await collect(run.events());
    expect(["a", "b", "c"].map((id) => movesOf(events, id))).toEqual([
      ["running", "failed", "running", "failed"],
      [],
      ["running", "completed"],
    ]);
    expect(briefs("a")[1]).toContain("task_timeout");
    isStuck = false;
    expect(await (await runtime.resume(run.id)).result()).toMatchObject({ status: "completed" });
    expect(briefs("c")).toHaveLength(1);
  });

  test("goes to the role that the plan names, with that role's prompt and tools", async () => {
    const plan = { tasks: [{ id: 1, description: "do 1", role: "translator" }] };
    const orchestrator = [
      call("submit_plan", { tasks: [{ ...plan.tasks[0], role: "poet" }] }),
      call("submit_plan", plan),
    ];
    const translator = {
      description: "Translates.",
      instructions: "Write Chinese.",
      tools: [tool("glossary", () => "")],
    };
    const { runtime, models } = setUpTeam({ orchestrator, roles: { translator } });
    await runtime.run("team", "Go");
    expect(models.orchestrator.requests[1]).toMatchObject({
      system: expect.stringContaining("- translator: Translates."),
    });
    expect((models.orchestrator.requests[1].messages.at(-1) as any).content).toContain('unknown role "poet"');
    expect(models.worker.requests).toMatchObject([
      { system: expect.stringContaining("Write Chinese."), tools: [{ name: "glossary" }] },
    ]);
  });

  test("gets results cut to its model's window", async () => {
    const worker = ({ task }) => (task === "c" ? "done" : "很".repeat(100_000));
    const { runtime, briefs } = setUpTeam({ planner: planOf({ a: [], b: [], c: ["a", "b"] }), worker });
    expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    expect(briefs("c")[0].length).toBeLessThan(64_000);
  });
});

describe("review", () => {
  test("sends work back to the same worker, then to a fresh one, then to the orchestrator, which may ask the user", async () => {
    const { runtime, models } = setUpTeam({
      orchestrator: [submit({ a: [] }), call("ask_human", { question: "How?" }), submit({ b: [] })],
      critic: [reject("too short"), reject("too long"), reject("too dull"), pass],
    });
    const waiting = await runtime.run("team", "Go");
    expect(waiting.requests).toMatchObject([
      { kind: "question", question: "How?", origin: { agent: "team/orchestrator" } },
    ]);
    const [, revision, fresh] = models.worker.requests.map(({ messages }) => messages as any);
    expect(revision).toMatchObject([{}, { text: "a done" }, { content: expect.stringContaining("too short") }]);
    expect(fresh).toMatchObject([{ content: expect.stringMatching(/too short.*too long/s) }]);
    expect((models.orchestrator.requests[1].messages[0] as any).content).toContain("too dull");
    const run = await runtime.respond(waiting.runId, waiting.requests[0].id, { text: "Shorter" });
    expect(await run.result()).toMatchObject({ status: "completed" });
    const told = (await collect(run.events())).filter(
      ({ type, taskId }) => taskId === "a" && /^(review|task\.assigned)/.test(type),
    );
    expect(told.map(({ type }) => type)).toEqual(
      Array(3).fill(["task.assigned", "review.requested", "review.result"]).flat(),
    );
  });

  test("lets all but the worker only read, call by call", async () => {
    const ran: string[] = [];
    const effect = ({ command }) => (command === "view" ? "read" : "write");
    const editor = tool("editor", ({ command }, { agent }) => ran.push(`${agent} ${command}`), { effect });
    const both = (last) => [call("editor", { command: "view" }), call("editor", { command: "edit" }), last];
    const { runtime, models } = setUpTeam({
      tools: [editor, tool("send", () => "", { effect: "external" })],
      orchestrator: both(submit({ a: [] })),
      worker: both("done"),
      critic: both(pass),
      coordinator: [...both(pass), "The answer."],
    });
    expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    expect(ran).toEqual([
      "team/orchestrator view",
      "team/worker view",
      "team/worker edit",
      "team/critic view",
      "team/coordinator view",
    ]);
    expect((models.critic.requests[2].messages.at(-1) as any).content).toContain("only read");
    expect(models.critic.requests[0].tools.map(({ name }) => name)).toEqual(["submit_review", "editor"]);
  });

  test("reads a verdict in plain text, and never takes its absence for a pass", async () => {
    const planner = planOf({ a: [] });
    const inText = setUpTeam({ planner, critic: ["Looks fine.", '{"pass": true}'] });
    expect(await inText.runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    const asCall = setUpTeam({ planner, critic: ['{"name": "submit_review", "arguments": {"pass": true}}'] });
    expect(await asCall.runtime.run("team", "Go")).toMatchObject({ status: "completed" });
    const silent = setUpTeam({ planner, critic: () => "Looks fine." });
    expect(await silent.runtime.run("team", "Go")).toMatchObject({ reason: "task_failed" });
    const unchecked = setUpTeam({ planner, coordinator: () => "All is well." });
    expect(await unchecked.runtime.run("team", "Go")).toMatchObject({ reason: "goal_not_met", text: "All is well." });
  });

  test("of the goal, if it fails, names what is missing, and the run is not completed", async () => {
    const { runtime, models } = setUpTeam({
      planner: planOf({ a: [] }),
      coordinator: [reject("no chart"), "There is no chart."],
    });
    expect(await runtime.run("team", "Go")).toMatchObject({
      status: "failed",
      reason: "goal_not_met",
      text: "There is no chart.",
      error: { message: expect.stringContaining("no chart") },
    });
    expect((models.coordinator.requests[0].messages[0] as any).content).toMatch(/a done.*All is done/s);
  });
});

describe("a team's session", () => {
  test("tells the next plan what was asked and answered", async () => {
    const { runtime, models } = setUpTeam({ orchestrator: () => submit({ a: [] }) });
    await runtime.run("team", "Write a poem", { sessionId: "s" });
    await runtime.run("team", "Now translate it", { sessionId: "s" });
    expect((models.orchestrator.requests[1].messages[0] as any).content).toMatch(
      /Write a poem.*The answer.*Now translate it/s,
    );
  });

  test("gives a message to later tasks, and writes the answer again if it came too late for that", async () => {
    let run: any;
    const { runtime, briefs } = setUpTeam({
      planner: planOf({ a: [], b: ["a"] }),
      worker: async ({ task }) => (task === "a" ? run.send("Use metres").then(() => "done") : "done"),
      coordinator: [pass, () => run.send("In Chinese").then(() => "Done."), pass, "完成。"],
    });
    run = await runtime.start("team", "Go");
    expect(await run.result()).toMatchObject({ status: "completed", text: "完成。" });
    expect(briefs("b")[0]).toContain("Use metres");
  });
});

test("on any graph, with any failures, tasks make only legal moves, in order, within the limit and the tries", {
  timeout: 300_000,
}, async () => {
  const legal = [
    "pending>running",
    "running>waiting",
    "waiting>running",
    "running>completed",
    "running>failed",
    "failed>running",
  ];
  const task = fc.record({
    needs: fc.uniqueArray(fc.nat(7), { maxLength: 3 }),
    failures: fc.constantFrom(0, 0, 0, 1, 2),
    rejections: fc.constantFrom(0, 0, 0, 1, 2, 3),
    asks: fc.boolean(),
    delayMs: fc.nat(3),
  });
  const property = fc.asyncProperty(
    fc.array(task, { minLength: 1, maxLength: 8 }),
    fc.integer({ min: 1, max: 4 }),
    async (specs, concurrency) => {
      const needs = specs.map((spec, index) => spec.needs.filter((need) => need < index));
      const left = specs.map((spec) => ({ ...spec }));
      const paid: string[] = [];
      const { runtime } = setUpTeam({
        concurrency,
        planner: planOf(Object.fromEntries(needs.entries())),
        tools: [tool("pay", ({ id }) => paid.push(id), { effect: "external", approval: ({ id }) => specs[id].asks })],
        async worker({ task: id, result }) {
          await sleep(specs[id].delayMs);
          if (!result) return call("pay", { id });
          return left[id].failures-- > 0 ? new Error("broken") : "done";
        },
        critic: ({ task: id }) => (left[id].rejections-- > 0 ? reject("no") : pass),
      });
      const run = await runtime.start("team", "Go");
      let result = await run.result();
      while (result.status === "waiting")
        result = await (await runtime.respond(run.id, result.requests.at(-1)!.id, { approve: true })).result();
      const status = specs.map(() => "pending");
      for (const { type, taskId, from, to } of await collect(run.events())) {
        if (type !== "task.moved") continue;
        expect([from, legal.includes(`${from}>${to}`)]).toEqual([status[taskId], true]);
        expect(needs[taskId].map((need) => status[need])).toEqual(needs[taskId].map(() => "completed"));
        status[taskId] = to;
        expect(status.filter((each) => each === "running").length).toBeLessThanOrEqual(concurrency);
      }
      const expected: string[] = [];
      for (const [index, { failures, rejections }] of specs.entries()) {
        const isHeldUp = needs[index].some((need) => expected[need] !== "completed");
        expected.push(isHeldUp ? "pending" : failures < 2 && rejections < 3 ? "completed" : "failed");
      }
      expect(status).toEqual(expected);
      expect(result.status).toBe(expected.includes("failed") ? "failed" : "completed");
      expect(paid.toSorted()).toEqual(expected.flatMap((each, index) => (each === "pending" ? [] : String(index))));
    },
  );
  await fc.assert(property, { seed: 11, numRuns: 60 });
});

test.each([
  ["an output schema", { output: { type: "object" }, coordinator: [reject("No chart.")] }, "No chart."],
  ["a model that then fails", { coordinator: [reject("No chart."), new Error("down")] }, "a done"],
])("a failed final check is the run's reason, with %s too", async (_name, settings, text) => {
  const { runtime } = setUpTeam({ planner: planOf({ a: [] }), ...settings });
  expect(await runtime.run("team", "Go")).toMatchObject({
    reason: "goal_not_met",
    text: expect.stringContaining(text),
    error: { message: "The goal was not met: No chart." },
  });
});
