// A service with a workflow that waits for the bank and then sleeps. Its role says what it does.
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineTool, defineWorkflow } from "tsmanus";

const [kind, url, role] = process.argv.slice(2);
const store = (await import(`tsmanus/${kind}`))[`${kind}Store`](url);

const refund = defineTool({
  name: "refund",
  description: "Refunds.",
  input: { type: "object" },
  effect: "external",
  execute: (_, ctx) => console.log("asked") ?? ctx.waitFor("refund", { timeoutMs: 3_600_000 }),
});
const claim = defineWorkflow({
  name: "claim",
  async run(_, flow) {
    const answer = await flow.tool(refund, {});
    await flow.sleep(50);
    return answer;
  },
});

async function notify({ id, run }) {
  console.log("notice", id, run.status, run.text);
  if (role === "signal") await sleep(600_000);
}

const runtime = createRuntime({ agents: [claim], store, notify, leaseMs: 2_000 });
if (role === "start" || role === "idle") console.log((await runtime.run(claim, "go")).status);
if (role === "signal") await runtime.signal("refund", "paid");
if (role === "idle") {
  await runtime.schedule({ agent: "claim", input: "go", cron: "0 0 29 2 *" });
  const { jobs } = store;
  const pending = jobs.pending.bind(jobs);
  const alive = setInterval(() => {}, 1_000);
  // From the next sweep on, nothing of this script keeps the process alive.
  jobs.pending = () => {
    jobs.pending = pending;
    clearInterval(alive);
    console.log("swept");
    return pending();
  };
} else {
  await sleep(600_000);
}
