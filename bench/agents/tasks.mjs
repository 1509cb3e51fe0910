// The cases of tasks.eval.jsonc, furnished and judged as `tsmanus eval` does it, for any contender.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { generalAgent } from "tsmanus/manus";
import { judge, readSuite, seedWorkspace } from "../../dist/internals.js";
import { modelWith } from "./contenders.mjs";

const FOR_TUNING = 6;
const MAX_STEPS = Number(process.env.MAX_STEPS ?? 6);
const MAX_OUTPUT_TOKENS = Number(process.env.MAX_OUTPUT_TOKENS ?? 200);

export function loadTasks(half) {
  const { cases } = readSuite(fileURLToPath(new URL("tasks.eval.jsonc", import.meta.url)));
  return (half === "tuning" ? cases.slice(0, FOR_TUNING) : cases.slice(FOR_TUNING)).map((task) => ({
    id: task.name,
    async run(contender) {
      const folder = await mkdtemp(join(tmpdir(), "tsmanus-bench-"));
      const [workspace, undoDir] = [join(folder, "workspace"), join(folder, "undo")];
      try {
        const agent = generalAgent({ model: modelWith(MAX_OUTPUT_TOKENS), workspace, undoDir, webFetch: false });
        const outcome = await contender(agent, await seedWorkspace(task, workspace), MAX_STEPS);
        const failures = await judge(task.expect, { ...outcome, workspace });
        return { ...outcome, failures, passed: failures.length === 0 };
      } finally {
        await rm(folder, { recursive: true });
      }
    },
  }));
}
