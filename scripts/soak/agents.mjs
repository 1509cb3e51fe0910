import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, defineTool, defineWorkflow } from "tsmanus";
import { refundOf } from "./jobs.mjs";
import { modelOf } from "./model.mjs";

const ledgerFile = (tool, id) => `ledger/${tool}-${id}`;
const base = (name) => ({ name, description: name, input: { type: "object" } });

export function lookUp(tool, { id }, idempotencyKey) {
  const file = ledgerFile(tool, id);
  return { happened: existsSync(file) && readFileSync(file, "utf8").split("\n").includes(idempotencyKey) };
}

/** Not idempotent: each execution adds a line to a file, which outlives this process. `then` gives the result. */
function effectful(name, settings, then = () => "done") {
  return defineTool({
    ...base(name),
    effect: "external",
    async execute(input, ctx) {
      await sleep(Math.random() * 4);
      appendFileSync(ledgerFile(name, input.id), `${ctx.idempotencyKey}\n`);
      await sleep(Math.random() * 6);
      return then(input, ctx);
    },
    ...settings,
  });
}

/** Its `reconcile` reads the ledger, and does the rest of a call that has happened. */
function reconciled(name, then) {
  function reconcile(input, ctx) {
    const found = lookUp(name, input, ctx.idempotencyKey);
    return (found.happened && then?.(input, ctx)) || found;
  }
  return effectful(name, { reconcile }, then);
}

const agentOf = (name, tools, turnsOf) =>
  defineAgent({ name, tools, model: modelOf(turnsOf), limits: { maxSteps: 1_000, maxRepeats: 1_000 } });

const charge = reconciled("charge");

const clerk = agentOf(
  "clerk",
  [
    defineTool({ ...base("look"), effect: "read", execute: ({ ms }) => sleep(ms, "seen") }),
    effectful("note", { effect: "write" }),
    charge,
    effectful("refund", { approval: true, businessKey: ({ id }) => id }),
  ],
  (job) => [
    [
      ["look", { ms: 1 }],
      ["look", { ms: 3 }],
    ],
    [
      ["note", { id: `job-${job}` }],
      ["charge", { id: `job-${job}` }],
    ],
    [["refund", { id: refundOf(job) }]],
  ],
);

const teller = agentOf(
  "teller",
  [
    reconciled("transfer", ({ job }, ctx) => ctx.waitFor(`paid-${job}`)),
    defineTool({ ...base("nap"), effect: "read", execute: (_, ctx) => ctx.sleep(10) }),
    reconciled(
      "book",
      ({ id }, ctx) => void ctx.schedule({ agent: "errand", input: `remind ${id}`, at: Date.now() + 10 }),
    ),
  ],
  (job) => [[["transfer", { id: `job-${job}`, job }]], [["nap", {}]], [["book", { id: `job-${job}` }]]],
);

const courier = agentOf("courier", [reconciled("ship")], (job) => [[["ship", { id: `job-${job}` }]]]);

const claim = defineWorkflow({
  name: "claim",
  agents: [courier],
  async run(job, flow) {
    const pay = () =>
      flow
        .tool(charge, { id: `job-${job}` })
        .catch((error) => (error.outcome === "refused" ? pay() : Promise.reject(error)));
    const drawn = await flow.step("draw", () => Math.random());
    const [, paid] = await Promise.all([pay(), flow.waitFor(`paid-${job}`)]);
    await flow.sleep(10);
    await flow.agent(courier, job);
    return { drawn, paid };
  },
});

/** What schedules start. */
const errand = defineWorkflow({ name: "errand", run: (input) => input });

export const agents = [clerk, teller, claim, errand];
