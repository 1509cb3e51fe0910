import { readFileSync } from "node:fs";
import { join } from "node:path";
import { agentTool, createRuntime, defineAgent, defineWorkflow } from "tsmanus";
import { fakeClock, memoryStore, replay, saveRecording, scriptedModel } from "tsmanus/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { scratchDir } from "../support/environment.js";
import { call, calls, tool } from "../support/runtime.js";
import { planOf, scriptedTeam } from "../team/support.js";
import { DAY, HOUR, START } from "../waiting/support.js";

const summaries = async (report) => (await report).differences.map(({ summary }) => summary);

/** Plays a run to its end: it approves and answers, sends the signal "paid", and lets all other waits run out. */
async function recorded(agents, input: any = "go", onWait = async (_source) => {}) {
  const [store, clock] = [memoryStore(), fakeClock(START)];
  const runtime = createRuntime({ agents, store, clock });
  onTestFinished(() => runtime.close());
  const run = await runtime.start(agents[0], input);
  const source = { store, runId: run.id };
  for (;;) {
    const { status, requests, waits } = await run.result();
    if (status !== "waiting") return { ...source, status, runtime };
    await onWait(source);
    const [request] = requests;
    if (request)
      await runtime.respond(run.id, request.id, request.kind === "question" ? { text: "yes" } : { approve: true });
    else if (waits!.some(({ signal }) => signal === "paid")) await runtime.signal("paid", { cents: 900 });
    else await clock.advance(DAY);
  }
}

describe("a replay of an agent that waits", () => {
  const ran = vi.fn();
  const waiting = (name, wait, rest = {}) => tool(name, (_, ctx) => ran() ?? wait(ctx), rest);
  const tools = [
    waiting("pay", (ctx) => ctx.waitFor("paid"), { effect: "external", reconcile: ran }),
    waiting("nap", (ctx) => ctx.sleep(HOUR)),
    waiting("hear", (ctx) => ctx.waitFor("never", { timeoutMs: HOUR })),
    waiting("plan", (ctx) => ctx.schedule({ input: "later", at: START + 99 * DAY }), { effect: "write" }),
  ];
  const clerk = () =>
    defineAgent({ name: "clerk", tools, model: scriptedModel([calls("nap", "hear", "pay", "plan"), "Done."]) });

  test.each([
    ["alone", clerk],
    [
      "in a team's agent tool",
      () =>
        scriptedTeam({
          planner: planOf({ a: [], b: [] }),
          tools: [agentTool(clerk())],
          worker: ({ result, task }) => result ?? (task === "a" ? call("clerk", { task: "Pay." }) : "b done"),
        }).team,
    ],
  ])("%s finds nothing, at each wait and at the end, and runs no tool", async (_, make) => {
    const agents = [make()];
    async function check(source) {
      ran.mockClear();
      expect([await summaries(replay(source, { agents })), ran.mock.calls]).toEqual([[], []]);
    }
    const source = await recorded(agents, "go", check);
    expect(source.status).toBe("completed");
    await check(source);
  });

  test("sees a change to a call behind a wait", async () => {
    const agent = clerk();
    const today = { ...agent, tools: tools.map((each) => ({ ...each, approval: each.name === "plan" })) };
    expect(await summaries(replay(await recorded([agent]), { agents: [today] }))).toEqual([
      "The call of plan now waits for approval; in the recording it runs.",
    ]);
  });
});

/** A workflow with each kind of step. `ran` gets all that has an effect. */
function claim(ran: string[], changes: any = {}) {
  const { step = "rate", cents = 900, ms = HOUR, brief = "Sort it.", end = (text) => text } = changes;
  const refund = tool("refund", () => ran.push("refund") && "receipt", {
    effect: "external",
    approval: true,
    ...changes.refund,
  });
  const model = scriptedModel(() => ran.push("model") && "minor");
  const triage = defineAgent({ name: "triage", instructions: changes.instructions ?? "Sort.", model });
  return defineWorkflow({
    name: "claim",
    input: z.object({ order: z.string() }),
    limits: changes.limits,
    async run({ order }, flow) {
      const [rate, { text }] = await Promise.all([
        flow.step(step, () => ran.push("step") && 7),
        flow.agent(triage, brief),
      ]);
      const receipt = await flow.tool(refund, { order, cents });
      const paid: any = await Promise.race([flow.waitFor("paid"), flow.sleep(30 * DAY)]);
      await flow.sleep(ms);
      return end([rate, text, receipt, paid.cents, await flow.ask("Happy?")].join(), flow);
    },
  });
}

describe("a replay of a workflow", () => {
  async function today(changes, options = {}) {
    const ran: string[] = [];
    const source = await recorded([claim([])], { order: "1042" });
    const report = await replay(source, { agents: [claim(ran, changes)], ...options });
    expect(ran).toEqual([]);
    return report;
  }

  test("finds nothing in unchanged code, at each wait and at the end, and carries out no step", async () => {
    const ran: string[] = [];
    await recorded([claim([])], { order: "1042" }, async (source) => {
      expect([await summaries(replay(source, { agents: [claim(ran)] })), ran]).toEqual([[], []]);
    });
    expect(await today({})).toMatchObject({ steps: 8, calls: 1, differences: [] });
  });

  test.each([
    [
      { step: "price" },
      1,
      'Step 1 of this run is the step "rate", but the workflow now asks for the step "price" there.',
    ],
    [{ cents: 500 }, 3, 'Step 3 of this run is the tool "refund", but the workflow now gives it another input.'],
    [{ refund: { approval: false } }, 3, "The call of refund now runs; in the recording it waits for approval."],
    [{ refund: { effect: "write" } }, 3, "The call of refund runs as before, but with other content."],
    [{ ms: DAY }, 6, "Step 6 is flow.sleep as before, but with other content."],
    [{ brief: "Rank it." }, 2, 'Step 2 is the agent "triage" as before, but with other content.'],
    [{ instructions: "Rank." }, 1, "The system prompt differs from line 1 on (lines new: 1, gone: 1)."],
    [{ limits: { maxSteps: 5 } }, 6, "The run now fails (max_steps); in the recording it goes on."],
    [{ end: () => "Done." }, 7, "The run completes as before, but with other content."],
    [
      { end: () => Promise.reject(new Error("no")) },
      7,
      "The run now fails (workflow_error); in the recording it completes.",
    ],
    [
      { end: (_, flow) => flow.step("log", expect.unreachable) },
      7,
      'The run now goes on to the step "log"; in the recording it completes.',
    ],
  ])("sees a change (%#)", async (changes, step, summary) => {
    expect((await today(changes)).differences).toMatchObject([{ step, summary }]);
  });

  test("asks today's policy about each tool", async () => {
    const check = ({ tool }) => (tool === "refund" ? "deny" : "allow");
    expect((await today({}, { policy: { check } })).differences[0]).toMatchObject({
      callId: "3.1",
      summary: "The call of refund now is denied; in the recording it waits for approval.",
    });
  });

  test("tells a workflow from an agent of the same name", async () => {
    const ran: string[] = [];
    const agent = defineAgent({ name: "claim", model: scriptedModel(["Hello."]) });
    const flow = defineWorkflow({ name: "claim", run: (_, flow) => flow.step("s", () => ran.push("step")) });
    expect(await summaries(replay(await recorded([agent]), { agents: [flow] }))).toEqual(["claim is now a workflow."]);
    expect(ran).toEqual([]);
    expect(await summaries(replay(await recorded([flow]), { agents: [agent] }))).toEqual([
      "claim is no longer a workflow.",
    ]);
  });

  test("follows a run that failed and was resumed", async () => {
    let tries = 0;
    const flaky = tool("flaky", (_, ctx) => (tries++ === 0 ? ctx.refuse("Not now.") : "ok"));
    const agents = [defineWorkflow({ name: "w", run: (_, flow) => flow.tool(flaky, {}) })];
    const source = await recorded(agents);
    expect([source.status, await summaries(replay(source, { agents }))]).toEqual(["failed", []]);
    expect((await (await source.runtime.resume(source.runId)).result()).text).toBe("ok");
    expect([await summaries(replay(source, { agents })), tries]).toEqual([[], 2]);
  });

  test("of 1,000 steps runs the function once, and the policy once for each call", async () => {
    const [began, check] = [vi.fn(), vi.fn()];
    const look = tool("look", () => 1);
    async function run(_, flow) {
      began();
      for (let count = 0; count < 500; count++) await flow.tool(look, { n: await flow.step("n", () => count) });
    }
    const agents = [defineWorkflow({ name: "long", run })];
    const source = await recorded(agents);
    began.mockClear();
    expect(await replay(source, { agents, policy: { check } })).toMatchObject({ steps: 1_000, differences: [] });
    expect([began.mock.calls.length, check.mock.calls.length]).toEqual([1, 500]);
  });

  test("is saved as version 2, whose fixture is still read", async () => {
    const path = join(scratchDir(), "claim.jsonl");
    await saveRecording(path, await recorded([claim([])], { order: "1042" }));
    expect(readFileSync(path, "utf8")).toContain('"version":2');
    // It stands for recordings that users have, so it is never made anew.
    const fixture = join(import.meta.dirname, "fixtures/claim-v2.jsonl");
    for (const each of [path, fixture])
      expect(await replay(each, { agents: [claim([])] })).toMatchObject({ steps: 8, differences: [] });
  });
});
