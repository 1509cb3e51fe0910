import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, defineTeam, defineTool } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";

async function bank(path, body) {
  const response = await fetch(process.env.BANK_URL + path, { method: "POST", body: JSON.stringify(body) });
  return response.json();
}

function effectful(name, settings) {
  return defineTool({
    name,
    description: name,
    input: { type: "object" },
    effect: "external",
    async execute({ job }, ctx) {
      await sleep(Math.random() * 150);
      const { isVoid } = await bank("/execute", { what: `${name} ${job}`, key: ctx.idempotencyKey });
      await sleep(Math.random() * 250);
      return isVoid ? ctx.refuse("It did not happen.") : "done";
    },
    ...settings,
  });
}

const model = openaiCompatible({ baseURL: process.env.LLM_API_URL, model: "scripted" });
const limits = { maxSteps: 100, maxRepeats: 100 };
const tools = [
  defineTool({
    name: "look",
    description: "look",
    input: { type: "object" },
    effect: "read",
    execute: () => sleep(50, "seen"),
  }),
  effectful("charge", { reconcile: (_, ctx) => bank("/settle", { key: ctx.idempotencyKey }) }),
  effectful("refund", { approval: true }),
];
const planner = ({ goal }) => ({
  tasks: ["a", "b"].map((id) => ({ id, description: `job ${goal.slice(4)}${id}`, dependsOn: [] })),
  finalGoalCheck: "All is done.",
});

export default {
  agents: [
    defineAgent({ name: "clerk", model, tools, limits }),
    defineTeam({ name: "team", model, tools, limits, planner, roles: { critic: false } }),
  ],
};
