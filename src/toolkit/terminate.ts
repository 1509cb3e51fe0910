import { lstat } from "node:fs/promises";
import { z } from "zod";
import { defineTool } from "../core/define-tool.js";
import { TSManusError } from "../core/errors.js";
import { isRecord } from "../core/json.js";
import type { Tool } from "../core/tool.js";
import { refusingBadInput } from "./refusals.js";
import { checkRegular } from "./workspace/disk.js";
import { locate, type Workspace, type WorkspaceOf } from "./workspace/workspace.js";

const MAX_FILES = 1000;

/** An answer that came under another name, such as `message`, would be lost without a word. */
function withAnswer(input: unknown): unknown {
  if (!isRecord(input) || input.answer) return input;
  const { status, files, answer, ...others } = input;
  const texts = Object.values(others).filter((value) => typeof value === "string" || typeof value === "number");
  return texts.length > 0 ? { status, files, answer: texts.join("\n") } : input;
}

export function terminateTool(workspaceOf: WorkspaceOf): Tool {
  return defineTool({
    name: "terminate",
    description: "End the task, when it is done or cannot be done.",
    input: z.preprocess(
      withAnswer,
      z.object({
        status: z.enum(["success", "failure"]),
        answer: z.string().optional().describe("The result for the user, or why the task failed."),
        files: z.array(z.string()).max(MAX_FILES).optional().describe("Paths of the files that you made for the user."),
      }),
    ),
    effect: "read",
    execute: ({ status, answer = "", files = [] }, ctx) =>
      refusingBadInput(ctx, async () => {
        const names = files.length > 0 ? await existingNames(await workspaceOf(ctx), files) : undefined;
        return ctx.endRun({ text: answer.trim() ? answer : "", gaveUp: status === "failure", files: names });
      }),
  });
}

async function existingNames(workspace: Workspace, paths: readonly string[]): Promise<string[]> {
  const names = new Set<string>();
  const missing: string[] = [];
  for (const path of paths) {
    const file = await locate(workspace, path, "read");
    const stats = await lstat(file.path).catch(() => undefined);
    if (stats) checkRegular(file, stats);
    else missing.push(path);
    names.add(file.name);
  }
  if (missing.length === 0) return [...names];
  const advice = "Create each file first, or leave it out of `files`, and call terminate again.";
  throw new TSManusError("invalid_input", `The task has not ended. No such file: ${missing.join(", ")}. ${advice}`);
}
