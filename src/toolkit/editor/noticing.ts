import type { Tool, ToolContext } from "../../core/tool.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { Authorship } from "./authorship.js";

/** For a tool that runs a program. In a child run, its result names other tasks' files that changed meanwhile. */
export function noticingOverwrites(tool: Tool, workspaceOf: WorkspaceOf, undoDir: string): Tool {
  return {
    ...tool,
    async execute(input, ctx): Promise<unknown> {
      const authorship = ctx.root && Authorship.of(ctx, await workspaceOf(ctx), undoDir);
      if (!authorship) return tool.execute(input, ctx);
      return withRemark(ctx, () => tool.execute(input, ctx), await authorship.watchProgram());
    },
  };
}

/** Calls `ended` however the call ends, and adds what it says to the result or the error. */
export async function withRemark(
  ctx: ToolContext,
  call: () => unknown,
  ended: () => Promise<string | undefined>,
): Promise<unknown> {
  let result: unknown;
  try {
    result = await call();
  } catch (error) {
    const remark = await ended();
    if (remark && error instanceof Error && !ctx.signal.aborted) error.message += `\n[${remark}]`;
    throw error;
  }
  const remark = await ended();
  if (remark && Array.isArray(result)) return [...result, { type: "text", text: `[${remark}]` }];
  return remark && typeof result === "string" ? `${result.trimEnd()}\n[${remark}]` : result;
}
