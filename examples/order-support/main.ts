import { createInterface } from "node:readline/promises";
import { createRuntime } from "tsmanus";
import config from "./tsmanus.config.js";

const runtime = createRuntime(config);
const customer = runtime.as({ tenant: "default", user: "u17" });
const manager = runtime.as({ tenant: "default", user: "m3", roles: ["approver"] });

let result = await customer.run("support", process.argv[2] ?? "Please refund my order 2001.");

// A waiting run holds no process. A service would list `manager.requests()` and answer them days later.
for (let [request] = result.requests; request?.kind === "approval"; [request] = result.requests) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const reply = await terminal.question(`Approve ${request.tool} ${JSON.stringify(request.input)}? [y/N] `);
  terminal.close();
  const run = await manager.respond(result.runId, request.id, { approve: /^y(es)?$/i.test(reply.trim()) });
  result = await run.result();
}

console.log(`${result.status}: ${result.error?.message ?? result.text}`);
process.exitCode = result.status === "completed" ? 0 : 1;
await runtime.close();
