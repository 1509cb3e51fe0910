// usage: node bench/agents/run.mjs tasks|questions tuning|held-out [TRANSCRIPTS.jsonl]
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { CONTENDERS } from "./contenders.mjs";

const [set, half, transcripts] = process.argv.slice(2);
if (!["tasks", "questions"].includes(set) || !["tuning", "held-out"].includes(half)) {
  console.error("usage: node bench/agents/run.mjs tasks|questions tuning|held-out [TRANSCRIPTS.jsonl]");
  process.exit(2);
}
const data = process.env.TSMANUS_DATA ?? fileURLToPath(new URL("../../../shared/data", import.meta.url));
const jobs =
  set === "tasks"
    ? (await import("./tasks.mjs")).loadTasks(half)
    : (await import("./questions.mjs")).loadQuestions(join(data, "function-calls.jsonl"), half);

const names = process.env.CONTENDERS?.split(",") ?? Object.keys(CONTENDERS);
const totals = Object.fromEntries(names.map((name) => [name, { passed: 0, alone: 0, of: 0, replies: 0, tokens: 0 }]));
for (const job of jobs) {
  const winners = [];
  for (const name of names) {
    const outcome = await job.run(CONTENDERS[name]);
    if (transcripts) appendFileSync(transcripts, `${JSON.stringify({ id: job.id, contender: name, ...outcome })}\n`);
    if (outcome.passed) winners.push(name);
    totals[name].passed += Number(outcome.passed);
    totals[name].of++;
    totals[name].replies += outcome.trace.filter((each) => "said" in each).length;
    totals[name].tokens += outcome.tokens;
  }
  if (winners.length === 1) totals[winners[0]].alone++;
  console.error(`${totals[names[0]].of}/${jobs.length} ${job.id}: ${winners.join(", ") || "none"}`);
}
console.table(totals);
