// The general agent on a real model, with real Python. The plumbing and the model are judged apart.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { sqliteStore } from "tsmanus/sqlite";
import { describe, expect, test } from "vitest";
import { SLOW, TARGETS } from "./targets.js";

const CSV = "region,amount\nnorth,1204\nsouth,877\neast,2391\nwest,465\nnorth,1838\n";
const TOTAL = /6,?775/;
const MAX_STEPS = 5;

const GOALS = {
  "the plain goal": "Sum the amount column of sales.csv with Python, and write the total to report.md.",
  "the steps spelt out":
    "Call python_execute with code that does this: import csv, read sales.csv with csv.DictReader, " +
    "sum int(row['amount']) into total, write f'Total: {total}' to report.md, and print(total).",
};

async function runJob(model, goal) {
  const [workspace, state] = [0, 1].map(() => mkdtempSync(join(tmpdir(), "tsmanus-")));
  writeFileSync(join(workspace, "sales.csv"), CSV);
  const limits = { maxSteps: MAX_STEPS, modelIdleMs: SLOW.timeout };
  const agent = generalAgent({ model, workspace, undoDir: join(state, "undo"), limits, webFetch: false });
  const store = sqliteStore(join(state, "runs.db"));
  const runtime = createRuntime({ agents: [agent], store, policy: { grantExec: ["python_execute"] } });
  try {
    const run = await runtime.start(agent, goal);
    const events = [];
    for await (const event of run.events()) events.push(event);
    const report = await readFile(join(workspace, "report.md"), "utf8").catch(() => undefined);
    return { result: await run.result(), events, report };
  } finally {
    await runtime.close();
    await model.close?.();
    for (const dir of [workspace, state]) rmSync(dir, { recursive: true });
  }
}

function transcript({ result, events, report }) {
  const lines = events.flatMap((event) => {
    if (event.type === "tool.finished") return `  ${event.tool} ${event.status}: ${JSON.stringify(event.output)}`;
    if (event.type !== "model.replied") return [];
    const calls = event.message.calls.map((call) => `${call.name}(${call.arguments})`);
    const cost = `${JSON.stringify(event.usage)}, ${Math.round(event.durationMs / 1000)} s`;
    return `step ${event.step} (${cost}): ${JSON.stringify(event.message.text)} ${calls.join(" ")}`;
  });
  const ending = [result.status, result.reason, result.error?.message, JSON.stringify(result.text)];
  return [...lines, ending.filter(Boolean).join(" | "), `report.md: ${JSON.stringify(report)}`].join("\n");
}

describe.each(TARGETS)("$name", (target) => {
  describe.each(Object.entries(GOALS))("%s", (_name, goal) => {
    let started;

    /** One run serves all four tests. */
    async function job(context) {
      if (target.missing) context.skip(target.missing);
      started ??= runJob(target.open(), goal).then((outcome) => {
        console.log(transcript(outcome));
        return outcome;
      });
      const outcome = await started;
      const of = (type) => outcome.events.filter((event) => event.type === type);
      return { ...outcome, replies: of("model.replied"), results: of("tool.finished") };
    }

    test("plumbing: the run ends in good order, with real counts", SLOW, async (context) => {
      const { result, replies } = await job(context);
      expect([undefined, "max_steps", "stuck", "output_limit", "gave_up"]).toContain(result.reason);
      expect(result.usage.estimated).toBeUndefined();
      expect(result.usage.output).toBeGreaterThan(0);
      expect(result.usage.output).toBe(replies.reduce((sum, reply) => sum + reply.usage.output, 0));
    });

    test("plumbing: a call is run, and its result reaches the next prompt", SLOW, async (context) => {
      const { replies, results } = await job(context);
      const [first, second] = replies;
      if (!first.message.calls.length || !second) context.skip("the model did not go on after a call");
      expect(results[0].tool).toBe(first.message.calls[0].name);
      expect(second.usage.input).toBeGreaterThan(first.usage.input + first.message.calls[0].arguments.length / 8);
    });

    test("the model: its Python writes the right total to the report", SLOW, async (context) => {
      const { results, report } = await job(context);
      expect(results.map((result) => result.tool)).toContain("python_execute");
      expect(report ?? "no report").toMatch(TOTAL);
    });

    test("the model: it ends the run by itself, with the total found", SLOW, async (context) => {
      const { result, report } = await job(context);
      expect(result.status).toBe("completed");
      expect(`${result.text} ${report}`).toMatch(TOTAL);
    });
  });
});
