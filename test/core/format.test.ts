import { readFileSync } from "node:fs";
import { memoryStore } from "tsmanus/testing";
import { expect, it } from "vitest";
import { collect } from "../support/runtime.js";
import { pastRuntime } from "./past.js";

// Each line is an append that a runtime of `past.ts` made. It stands for journals that users have, so it is never made anew.
const FIXTURE = new URL("fixtures/journal-1.jsonl", import.meta.url);

it("journals of format 1 go on: a checkpoint, a failed run, an interrupted call, and a team that waits", async () => {
  const store = memoryStore();
  for (const line of readFileSync(FIXTURE, "utf8").trim().split("\n"))
    expect(await store.append({ ...JSON.parse(line), leaseMs: 0 })).toBe("stored");
  const paid: string[] = [];
  const runtime = pastRuntime(store, paid);
  const [crashed, team, failed, compacted] = await runtime.runs();
  expect([crashed, team, failed, compacted].map(({ status }) => status)).toEqual([
    "running",
    "waiting",
    "failed",
    "completed",
  ]);

  expect(await store.lastCheckpoint(compacted)).toBeGreaterThan(0);
  expect((await runtime.run("reader", "Which came first?", { sessionId: compacted.sessionId })).text).toBe("DOC-100");
  expect((await (await runtime.resume(failed.runId, { limits: { maxSteps: 20 } })).result()).text).toBe("All read.");

  const [outcome] = (await (await runtime.resume(crashed.runId)).result()).requests;
  const settled = await runtime.respond(crashed.runId, outcome.id, { happened: true, result: "receipt 0" });
  expect([outcome.kind, (await settled.result()).status, paid]).toEqual(["outcome", "completed", []]);

  const approved = await runtime.respond(team.runId, team.requests[0].id, { approve: true });
  expect([(await approved.result()).text, paid]).toEqual(["The answer.", ["cashier"]]);
  const assigned = (await collect(approved.events())).flatMap(({ type, taskId }) =>
    type === "task.assigned" ? taskId : [],
  );
  expect(assigned).toEqual(["a", "b"]);
  await runtime.close();
});
