// A team's wall time over its critical path, with a scripted model of fixed delay, on a SQLite file.
// usage: node bench/team/run.mjs [DELAY_MS] [ROUNDS]
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineTeam, defineTool } from "../../dist/index.js";
import { sqliteStore } from "../../dist/sqlite.js";
import { scriptedModel } from "../../dist/testing.js";
import { criticalCalls, GRAPHS } from "./graphs.mjs";

const [DELAY_MS = 500, ROUNDS = 3] = process.argv.slice(2).map(Number);
const TARGET = 1.15;

const call = (name, input) => ({ calls: [{ name, input }] });
const pass = call("submit_review", { pass: true });
const note = defineTool({
  name: "note",
  description: "Notes a step.",
  input: { type: "object" },
  effect: "write",
  execute: () => "Noted.",
});

function delayed(reply) {
  return scriptedModel(async ({ messages }) => {
    await sleep(DELAY_MS);
    return reply(messages.filter(({ role }) => role === "assistant").length + 1, messages[0].content);
  });
}

function teamFor(tasks) {
  const plan = {
    tasks: tasks.map((task) => ({ ...task, description: `steps: ${task.steps}` })),
    finalGoalCheck: "Done.",
  };
  return defineTeam({
    name: "team",
    model: delayed((step, brief) => (step < Number(/steps: (\d+)$/.exec(brief)[1]) ? call("note", { step }) : "Done.")),
    tools: [note],
    // With fewer places than ready tasks, no scheduler could keep to the critical path.
    concurrency: tasks.length,
    roles: {
      orchestrator: { model: delayed(() => call("submit_plan", plan)) },
      critic: { model: delayed(() => pass) },
      coordinator: { model: delayed((step) => (step === 1 ? pass : "The answer.")) },
    },
  });
}

async function measure(tasks) {
  const folder = mkdtempSync(join(tmpdir(), "tsmanus-bench-"));
  const team = teamFor(tasks);
  const runtime = createRuntime({ agents: [team], store: sqliteStore(join(folder, "runs.db")) });
  const [began, cpuBefore] = [performance.now(), process.cpuUsage()];
  const run = await runtime.start(team, "Do it all.");
  let calls = 0;
  for await (const event of run.events()) if (event.type === "model.replied") calls++;
  const result = await run.result();
  const [wallMs, cpu] = [performance.now() - began, process.cpuUsage(cpuBefore)];
  await runtime.close();
  rmSync(folder, { recursive: true });
  const expected = tasks.reduce((sum, { steps }) => sum + steps + 1, 3);
  if (result.status !== "completed" || calls !== expected) throw new Error(`${result.status} after ${calls} calls`);
  return { wallMs, calls, cpuMs: (cpu.user + cpu.system) / 1000 };
}

const table = {};
for (const [name, tasks] of Object.entries(GRAPHS)) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await measure(tasks));
  rounds.sort((a, b) => a.wallMs - b.wallMs);
  const { wallMs, calls, cpuMs } = rounds[Math.floor(ROUNDS / 2)];
  const pathMs = criticalCalls(tasks) * DELAY_MS;
  table[name] = {
    tasks: tasks.length,
    calls,
    "critical path, ms": pathMs,
    "overhead, ms": Math.round(wallMs - pathMs),
    "CPU, ms": Math.round(cpuMs),
    "median ratio": Number((wallMs / pathMs).toFixed(3)),
    "worst ratio": Number((rounds.at(-1).wallMs / pathMs).toFixed(3)),
  };
}
console.table(table);
console.log(
  `${DELAY_MS} ms a call, ${ROUNDS} rounds, load ${loadavg()[0].toFixed(1)}. The target is ${TARGET} or less.`,
);
if (Object.values(table).some((row) => row["median ratio"] > TARGET)) process.exitCode = 1;
