import fc from "fast-check";
import { defineAgent, defineWorkflow } from "tsmanus";
import { fakeClock, scriptedModel } from "tsmanus/testing";
import { expect, it } from "vitest";
import { apply, fold, previewRun } from "../../src/core/fold.js";
import { recordOf, summaryOf } from "../../src/core/projection.js";
import { findMalformation } from "../../src/testing/well-formed.js";
import { calls, setUp, tool } from "../support/runtime.js";
import { HOUR, storedJobs } from "../waiting/support.js";

const tools = [
  tool("read", (_, ctx) => ctx.state.set("last", ctx.callId)),
  tool("fails", () => Promise.reject(new Error("down")), { effect: "external" }),
  tool("guarded", () => "ok", { effect: "write", approval: true }),
  tool("asks", (_, ctx) => ctx.ask("?")),
  tool("ends", (_, ctx) => ctx.endRun({ text: "bye" })),
  tool("naps", (_, ctx) => ctx.state.set("nap", ctx.callId) ?? ctx.sleep(HOUR)),
  tool("hears", (_, ctx) => ctx.waitFor("news", { timeoutMs: 2 * HOUR })),
  tool("orders", (_, ctx) => ctx.waitFor("news", { timeoutMs: HOUR }), { effect: "external" }),
];
const names = fc.constantFrom(...tools.map(({ name }) => name), "unknown");
const replies = fc.array(
  fc.oneof(
    fc.constantFrom("answer", ""),
    fc.array(names, { minLength: 1, maxLength: 4 }).map((list) => calls(...list)),
  ),
  { maxLength: 12 },
);
const moves = fc.array(fc.constantFrom("yes", "no", "send", "cancel", "resume", "signal", "time"), {
  minLength: 1,
  maxLength: 12,
});

const child = defineAgent({
  name: "child",
  tools,
  model: scriptedModel(({ messages }) => (messages.length === 1 ? calls("hears") : "heard")),
});
const STEPS = {
  step: (flow) => flow.step("step", () => 1),
  throws: (flow) => flow.step("throws", () => Promise.reject(new Error("down"))),
  sleep: (flow) => flow.sleep(HOUR),
  waitFor: (flow) => flow.waitFor("news"),
  ask: (flow) => flow.ask("?"),
  agent: (flow) => flow.agent(child, "go"),
  ...Object.fromEntries(tools.map((each) => [each.name, (flow) => flow.tool(each, {})])),
};
const stages = fc.array(
  fc.tuple(
    fc.constantFrom("all", "allSettled", "race"),
    fc.array(fc.constantFrom(...Object.keys(STEPS)), { minLength: 1, maxLength: 3 }),
  ),
  { maxLength: 4 },
);

function agentOf(script) {
  const model = scriptedModel(() => script[model.requests.length - 1] ?? "end");
  return defineAgent({ name: "a", model, tools, limits: { maxSteps: 4 } });
}

function workflowOf(list) {
  async function run(_, flow) {
    for (const [join, steps] of list) await Promise[join](steps.map((name) => STEPS[name](flow)));
    return "end";
  }
  return defineWorkflow({ name: "a", run });
}

/** A journal that the runtime really wrote, while a person made these moves. */
async function journalOf(agent, plan) {
  const clock = fakeClock();
  const { runtime, store } = setUp([], [], { agents: [agent], clock, recover: false });
  let run = await runtime.start("a", "go", { sessionId: "s" });
  for (const move of plan) {
    const { status, requests } = await run.result();
    const [yes, request] = [move === "yes", requests.at(-1)];
    if (move === "signal") await runtime.signal("news", "good");
    else if (status === "failed" && move === "resume") await runtime.resume(run.id, { limits: { maxSteps: 99 } });
    else if (status !== "waiting") run = await runtime.start("a", "more", { sessionId: "s" });
    else if (move === "send" && !agent.program) await run.send("note");
    else if (move === "cancel") await run.cancel();
    else if (move === "time" || !request) await clock.advance(HOUR).then(() => runtime.recover());
    else {
      const answers = { approval: { approve: yes }, outcome: { happened: yes }, question: { text: move } };
      await runtime.respond(run.id, request.id, answers[request.kind]);
    }
  }
  await run.result();
  await runtime.close();
  agent.model.assertDone?.();
  return {
    entries: await store.read({ tenant: "default", sessionId: "s" }, 0, 10_000),
    record: await store.getRun(run.id),
    waiters: (await storedJobs(store, "wait")).filter(({ sessionId }) => sessionId === "s"),
  };
}

it.each([
  ["agent", replies.map((script) => () => agentOf(script)), ["tool.waiting", "run.woken"]],
  ["workflow", stages.map((list) => () => workflowOf(list)), ["step.started", "step.finished", "child.woken"]],
])(
  "the fold of any %s's journal is pure, well formed between turns, and agrees with the indexes",
  async (_, makers, types) => {
    const seen = new Set();
    const holds = async (make, plan) => {
      const { entries, record, waiters } = await journalOf(make(), plan);
      for (const { type, reason } of entries) seen.add(type).add(reason);
      const untouched = structuredClone(entries);
      const state = fold([]);
      for (const entry of entries) {
        const before = structuredClone(state);
        const preview = previewRun(state, [entry]);
        expect(state).toEqual(before);
        apply(state, entry);
        expect(summaryOf(preview!, "s")).toEqual(summaryOf(state.run!, "s"));
        expect(state.messages.slice(0, before.messages.length)).toEqual(before.messages);
        if (!state.run!.turn)
          expect(findMalformation([...state.messages, { role: "user", content: "next" }])).toBeUndefined();
      }
      expect(fold(untouched)).toEqual(state);
      expect(entries).toEqual(untouched);
      expect(summaryOf(state.run!, "s")).toEqual(record.summary);
      expect(recordOf(state.run!, "s", 0).wakeAt).toBe(record.wakeAt);
      const ownWaits = record.summary.waits?.filter(({ runId, signal }) => signal && runId === state.run!.id) ?? [];
      expect(waiters).toHaveLength(ownWaits.length);
    };
    await fc.assert(fc.asyncProperty(makers, moves, holds), { seed: 6, numRuns: 60 });
    expect([...seen]).toEqual(expect.arrayContaining(types));
    for (const reason of ["workflow_changed", "internal_error"]) expect(seen).not.toContain(reason);
  },
);
