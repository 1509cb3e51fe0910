import { agentTool, defineAgent } from "tsmanus";
import { crashTest, scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { call, tool } from "../support/runtime.js";
import { pass, reject, scriptedTeam, seen, submit } from "./support.js";

test("a team keeps the promises whichever write is interrupted", { timeout: 600_000 }, async () => {
  const report = await crashTest(() => {
    const paid: string[] = [];
    const pay = tool("pay", ({ order }) => `receipt ${paid.push(order)}`, {
      effect: "external",
      approval: ({ order }) => order === "a",
    });
    const model = scriptedModel((request) => seen(request).result ?? call("pay", { order: "a" }));
    const { team, models } = scriptedTeam({
      tools: [pay, agentTool(defineAgent({ name: "clerk", model, tools: [pay] }))],
      orchestrator: () => submit({ a: [], b: [], c: ["a", "b"] }),
      worker({ task, result }) {
        // A call that was settled as not having happened is made again.
        if (task === "c" || result?.includes("receipt")) return "done";
        return task === "a" ? call("clerk", { task: "Pay" }) : call("pay", { order: "b" });
      },
      critic: ({ task, brief }) => (task === "b" && !brief.includes("again") ? reject("again") : pass),
    });
    const check = (result) => {
      expect([result.status, result.text, paid.toSorted()]).toEqual(["completed", "The answer.", ["a", "b"]]);
      expect([models.orchestrator.requests.length, models.critic.requests.length]).toEqual([1, 4]);
    };
    return { agents: [team], input: "Go", check };
  });
  expect(report.cases).toBeGreaterThan(300);
});
