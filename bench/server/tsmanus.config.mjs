// What `tsmanus serve` runs in the benchmark. It also reports the process's memory when asked.
import { defineAgent, defineTool } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";

const lookup = defineTool({
  name: "lookup",
  description: "Look something up.",
  input: { type: "object" },
  effect: "read",
  execute: () => "a line of the result\n".repeat(50),
});

process.on("message", () => {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  process.send({ live: heapUsed + external, rss, cpuMs: (user + system) / 1_000 });
});
process.on("disconnect", () => process.exit());

const model = openaiCompatible({ baseURL: process.env.BENCH_MODEL_URL, model: "mock" });
export default { agents: [defineAgent({ name: "bench", model, tools: [lookup], limits: { modelIdleMs: 600_000 } })] };
