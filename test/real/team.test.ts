// The general team on a real model, with real Python. The plumbing and the model are judged apart.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime } from "tsmanus";
import { generalTeam } from "tsmanus/manus";
import { sqliteStore } from "tsmanus/sqlite";
import { describe, expect, test } from "vitest";
import { TARGETS } from "./targets.js";

const CSV = "region,amount\nnorth,1204\nsouth,877\neast,2391\nwest,465\nnorth,1838\n";
const GOAL = "Sum the amount column of sales.csv with Python, and write the total to report.md.";
const TOTAL = /6,?775/;
const SLOW = { timeout: 3_600_000 };
const LIMITS = { maxSteps: 3, tokenBudget: 16_000, modelIdleMs: SLOW.timeout };

const PLANNERS = {
  "its own plan": undefined,
  "a fixed plan": {
    tasks: [
      { id: "sum", description: "Call python_execute to sum the amount column of sales.csv, and print the total." },
    ],
    finalGoalCheck: "The total is known.",
  },
};

/** Lines are printed as they come, since a run on a CPU takes many minutes. */
function tell(event) {
  const { type, cursor, seq, at, runId, traceId, childRunId, childSessionId, ...rest } = event;
  if (type === "child.started") console.log(type, event.agent);
  else if (type === "tool.finished") console.log(`  ${event.tool} ${event.status}: ${JSON.stringify(event.output)}`);
  else if (type === "model.replied") {
    const calls = event.message.calls.map((call) => `${call.name}(${call.arguments})`);
    const cost = `${JSON.stringify(event.usage)}, ${Math.round(event.durationMs / 1000)} s`;
    console.log(`  step ${event.step} (${cost}): ${JSON.stringify(event.message.text)} ${calls.join(" ")}`);
  } else if (/^(plan|task|review|run)\.|^child\.finished/.test(type)) console.log(type, JSON.stringify(rest));
}

async function runTeam(model, planner) {
  const [workspace, state] = [0, 1].map(() => mkdtempSync(join(tmpdir(), "tsmanus-")));
  writeFileSync(join(workspace, "sales.csv"), CSV);
  const settings = { undoDir: join(state, "undo"), limits: LIMITS, maxReplans: 0, taskTimeoutMs: SLOW.timeout };
  const team = generalTeam({ model, workspace, planner, ...settings });
  const store = sqliteStore(join(state, "runs.db"));
  const runtime = createRuntime({ agents: [team], store, policy: { grantExec: ["python_execute"] } });
  try {
    const run = await runtime.start(team, GOAL);
    const events = [];
    for await (const event of run.events()) {
      events.push(event);
      tell(event);
    }
    const report = await readFile(join(workspace, "report.md"), "utf8").catch(() => undefined);
    console.log(`report.md: ${JSON.stringify(report)}`);
    return { result: await run.result(), events, report };
  } finally {
    await runtime.close();
    await model.close?.();
    for (const dir of [workspace, state]) rmSync(dir, { recursive: true });
  }
}

describe.each(TARGETS)("$name", (target) => {
  describe.each(Object.entries(PLANNERS))("with %s", (_name, planner) => {
    let started;

    /** One run serves all the tests. */
    async function job(context) {
      if (target.missing) context.skip(target.missing);
      started ??= runTeam(target.open(), planner);
      const outcome = await started;
      return { ...outcome, of: (type) => outcome.events.filter((event) => event.type === type) };
    }

    test("plumbing: the run ends in good order, and counts every member's tokens", SLOW, async (context) => {
      const { result, of } = await job(context);
      expect([undefined, "no_plan", "task_failed", "goal_not_met", "max_steps", "token_budget"]).toContain(
        result.reason,
      );
      const output = of("model.replied").reduce((sum, reply) => sum + reply.usage.output, 0);
      expect(output).toBeGreaterThan(0);
      expect(result.usage.output).toBeGreaterThanOrEqual(output);
      const verdict = of("review.result").findLast(({ taskId }) => taskId === undefined);
      expect(result.status === "completed").toBe(verdict?.pass === true);
    });

    test("the model: the team completes, with the total found", SLOW, async (context) => {
      const { result, report } = await job(context);
      expect(result.status).toBe("completed");
      expect(`${result.text} ${report}`).toMatch(TOTAL);
      expect(report ?? "", "a copy of the table is no report").not.toContain("region,amount");
    });
  });
});
