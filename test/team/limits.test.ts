import { setTimeout as sleep } from "node:timers/promises";
import { agentTool, createRuntime, defineAgent } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { estimatePrompt } from "../../src/context/tokens.js";
import { fleetOn } from "../fleet/support.js";
import { call, calls, deferred } from "../support/runtime.js";
import { planOf, scriptedTeam } from "./support.js";

const HANDBOOK = "Follow this rule of the handbook. ".repeat(350);

/** `top` hands `widths[0]` tasks down, and each of those `widths[1]`. A leaf's prompt has about 3,000 tokens. */
function tree(widths, work: () => unknown = () => sleep(20)) {
  const bill = { tokens: 0, leaves: 0 };
  const billed = (reply) =>
    scriptedModel(async (request) => {
      const usage = { input: Math.ceil(estimatePrompt(request)), output: 5 };
      bill.tokens += usage.input + usage.output;
      return { ...(await reply(request)), usage };
    });
  const leaf = billed(async () => {
    bill.leaves++;
    await work();
    return { text: "ok" };
  });
  let agent = defineAgent({ name: "leaf", instructions: HANDBOOK, model: leaf });
  for (const [level, width] of [...widths.entries()].reverse()) {
    const tasks = Array.from({ length: width }, (_, item) => [agent.name, { task: `item ${item}` }]);
    const model = billed(({ messages }) => (messages.length === 1 ? calls(...tasks) : { text: "Done." }));
    agent = defineAgent({ name: level === 0 ? "top" : "middle", model, tools: [agentTool(agent)] });
  }
  return { agent, bill };
}

const PLACES = {
  async "in one process"(_, agent) {
    const runtime = createRuntime({ agents: [agent], store: memoryStore() });
    onTestFinished(() => runtime.close({ timeoutMs: 0 }));
    return runtime;
  },
  async "on a queue"(context, agent) {
    const fleet = fleetOn(context, "postgres", [agent]);
    await Promise.all([fleet.worker(), fleet.worker()]);
    return fleet.server();
  },
};

describe.each(Object.entries(PLACES))("%s", (_, open) => {
  it.for([[[30]], [[5, 6]]])(
    "a tree of %j children keeps its budget, and goes on with more",
    async ([widths], context) => {
      const { agent, bill } = tree(widths);
      const runtime = await open(context, agent);
      const { runId, reason, usage } = await runtime.run("top", "Go", { limits: { tokenBudget: 30_000 } });
      expect([reason, usage.input + usage.output]).toEqual(["token_budget", bill.tokens]);
      expect(bill.tokens).toBeGreaterThanOrEqual(30_000);
      expect(bill.tokens).toBeLessThan(33_500);
      const resumed = await runtime.resume(runId, { limits: { tokenBudget: 1e6 } });
      expect([(await resumed.result()).text, bill.leaves]).toEqual(["Done.", 30]);
    },
  );

  it("children that fit into the budget all ask the model at once", async (context) => {
    const all = deferred();
    const { agent, bill } = tree([10], () => (bill.leaves === 10 ? all.resolve() : all.promise));
    const runtime = await open(context, agent);
    expect((await runtime.run("top", "Go", { limits: { tokenBudget: 80_000 } })).text).toBe("Done.");
  });

  it("a tree that only just fits is not stopped", async (context) => {
    const runtime = await open(context, tree([10]).agent);
    const { usage } = await runtime.run("top", "Go");
    const limits = { tokenBudget: usage.input + usage.output + 100 };
    expect((await runtime.run("top", "Go", { limits })).text).toBe("Done.");
  });

  it("a task that calls an agent again and again times out as a whole", async (context) => {
    let parts = 0;
    const helper = defineAgent({ name: "helper", model: scriptedModel(() => sleep(100, `part ${parts}`)) });
    const worker = () => (++parts < 40 ? call("helper", { task: `part ${parts}` }) : "done");
    const settings = { planner: planOf({ a: [] }), critic: false, taskTimeoutMs: 1_000, limits: { maxSteps: 99 } };
    const runtime = await open(context, scriptedTeam({ ...settings, tools: [agentTool(helper)], worker }).team);
    const { reason, error } = await runtime.run("team", "Go");
    expect([reason, error?.message]).toEqual(["task_failed", expect.stringContaining("over 1000 ms")]);
  });
});
