// Plain JavaScript and JSON Schema, so that it runs on Node 20 with nothing installed but this package.

const CONFIG = `import { defineAgent } from "tsmanus";
import { ark, openaiCompatible } from "tsmanus/models";
import { refund } from "./tools/refund.mjs";

// The command reads these, and ARK_API_KEY, from the environment or from .env.
const { LLM_API_URL, LLM_API_KEY, LLM_MODEL } = process.env;

const support = defineAgent({
  name: "support",
  instructions: "Help customers with their orders. Answer in the customer's language.",
  // tsmanus/models also has deepseek, qwen, openai, anthropic, gemini, openrouter and ollama.
  model: LLM_API_URL
    ? openaiCompatible({ baseURL: LLM_API_URL, apiKey: LLM_API_KEY, model: LLM_MODEL })
    : ark("doubao-seed-2-1-pro-260628"),
  tools: [refund],
});

export default { agents: [support] };
`;

const TOOL = `import { defineTool } from "tsmanus";

// Stands in for your payment service. It forgets everything when the process ends.
export const refunds = new Map();

export const refund = defineTool({
  name: "refund",
  description: "Refund part or all of an order.",
  // A zod schema works here too.
  input: {
    type: "object",
    properties: { orderId: { type: "string" }, cents: { type: "integer", minimum: 1 } },
    required: ["orderId", "cents"],
  },
  // It acts on the outside world, so it is never repeated after a crash. A lookup would be a "read".
  effect: "external",
  approval: ({ cents }) => cents > 5000,
  execute({ orderId, cents }, ctx) {
    refunds.set(ctx.idempotencyKey, { orderId, cents });
    return \`Refunded \${cents} cents of order \${orderId}.\`;
  },
});
`;

const TEST = `import assert from "node:assert/strict";
import { test } from "node:test";
import { createRuntime, defineAgent } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { refund, refunds } from "../tools/refund.mjs";

test("a large refund waits for approval, and is then paid once", async (t) => {
  const input = { orderId: "1042", cents: 9900 };
  const model = scriptedModel([{ calls: [{ name: "refund", input }] }, "Your order is refunded."]);
  const agent = defineAgent({ name: "support", model, tools: [refund] });
  const runtime = createRuntime({ agents: [agent], store: memoryStore() });
  t.after(() => runtime.close());

  const waiting = await runtime.run(agent, "Refund order 1042: 99 yuan.");
  assert.equal(waiting.status, "waiting");
  assert.equal(refunds.size, 0);

  const run = await runtime.respond(waiting.runId, waiting.requests[0].id, { approve: true });
  assert.equal((await run.result()).status, "completed");
  assert.deepEqual([...refunds.values()], [input]);
});
`;

export const STARTER_TEST = "test/refund.test.mjs";
export const STARTER = { "tsmanus.config.mjs": CONFIG, "tools/refund.mjs": TOOL, [STARTER_TEST]: TEST } as const;
