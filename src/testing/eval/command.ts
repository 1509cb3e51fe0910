import { cp, lstat, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { assembleRuntime } from "../../host/assemble.js";
import { generalAgent } from "../../manus/agent.js";
import { memoryStore } from "../../stores/memory.js";
import { scriptedModel } from "../scripted-model.js";

/**
 * Runs a bash command in a copy of a workspace, and gives its output if it fails. The command runs what a model wrote,
 * so it goes the way of the agent's own: into the sandbox or, without one, only if `isApproved`.
 */
export async function failureOf(command: string, workspace: string, isApproved: boolean): Promise<string | undefined> {
  const scratch = await mkdtemp(join(tmpdir(), "tsmanus-check-"));
  const copy = join(scratch, "workspace");
  // Any exit code but 0 fails, which the tool alone would not say of grep.
  const model = scriptedModel([{ calls: [{ name: "bash", input: { command: `(\n${command}\n) || exit` } }] }]);
  const agent = generalAgent({ model, workspace: copy, undoDir: join(scratch, "undo") });
  const options = { agents: [{ ...agent, hooks: undefined }], policy: { grantExec: ["bash"] }, recover: false };
  const runtime = assembleRuntime(options, memoryStore);
  try {
    const filter = async (path: string): Promise<boolean> => {
      const stats = await lstat(path);
      return basename(path) !== "__pycache__" && !stats.isFIFO() && !stats.isSocket();
    };
    await cp(workspace, copy, { recursive: true, verbatimSymlinks: true, filter });
    const { runId, requests } = await runtime.run(agent.name, "Check.", { limits: { maxSteps: 1 } });
    if (requests[0] && !isApproved) return "There is no sandbox to run it in. Pass --yes to run it without one.";
    const handle = await (requests[0]
      ? runtime.respond(runId, requests[0].id, { approve: true })
      : runtime.open(runId));
    for await (const event of handle.events()) {
      if (event.type === "tool.finished")
        return event.status === "ok" ? undefined : event.output.replace(/\nChange the arguments.*$/, "");
    }
    return "It did not run.";
  } finally {
    await runtime.close();
    await rm(scratch, { recursive: true, force: true });
  }
}
