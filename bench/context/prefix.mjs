// How often a prompt begins with the whole of the one before, which is what a provider's cache needs.
// The model is scripted, and reports the estimate as its count. usage: node bench/context/prefix.mjs

import { createRuntime, defineTool } from "../../dist/index.js";
import { estimatePrompt } from "../../dist/internals.js";
import { memoryStore, scriptedModel } from "../../dist/testing.js";

const STEPS = 300;
const SENTENCE = "The parcel left the depot on time and is expected to arrive tomorrow. ";

function extendsPrompt(before, after) {
  const start = { ...after, messages: after.messages.slice(0, before.messages.length) };
  const [was, is] = [before, start].map(({ system, tools, messages }) => JSON.stringify([system, tools, messages]));
  return was === is;
}

async function measure(contextWindow, chars) {
  const list = defineTool({
    name: "list",
    description: "Lists a page of shipments.",
    input: { type: "object" },
    effect: "read",
    execute: ({ page }) => `shipment_id: SHP-${1000 + page}\n`.padEnd(chars, SENTENCE),
  });
  let page = 0;
  function reply(request) {
    const usage = { input: Math.ceil(estimatePrompt(request)), output: 20 };
    const isStep = request.tools.length > 0 && ++page <= STEPS;
    return isStep ? { calls: [{ name: "list", input: { page } }], usage } : { text: "Pages were listed.", usage };
  }
  const model = scriptedModel(reply, { contextWindow });
  const agent = { name: "audit", model, tools: [list], limits: { maxSteps: STEPS + 1, tokenBudget: 1e9 } };
  const runtime = createRuntime({ agents: [agent], store: memoryStore() });
  const result = await runtime.run(agent, "Audit every shipment.");
  await runtime.close();
  if (result.status !== "completed") throw new Error(result.error.message);
  const steps = model.requests.filter(({ tools }) => tools.length > 0);
  const hits = steps.slice(1).filter((request, index) => extendsPrompt(steps[index], request));
  return `${Math.round((100 * hits.length) / STEPS)}%`;
}

const table = {};
for (const window of [16_000, 32_000, 128_000]) {
  table[window] = {};
  for (const chars of [500, 2_000, 5_000, 10_000]) table[window][`${chars} characters`] = await measure(window, chars);
}
console.table(table);
