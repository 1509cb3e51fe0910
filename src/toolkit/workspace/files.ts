import type { RunInfo } from "../../core/identity.js";
import type { Tool } from "../../core/tool.js";
import type { SandboxLimits } from "../process/limits.js";
import type { WorkspaceOf } from "./workspace.js";

/** The workspace that goes with a tool. `undoDir` is the editor's. */
export interface Files {
  readonly workspaceOf: WorkspaceOf;
  readonly undoDir: string;
  /** A download keeps to `workspaceMb` too. */
  readonly sandboxLimits?: SandboxLimits;
}

/** Lets a tool that was made without an agent, and has `usesFiles`, work in this agent's workspace. */
export function withFiles(tool: Tool, files: Files): Tool {
  const { confirmation } = tool;
  return {
    ...tool,
    execute: (input, ctx) => tool.execute(input, Object.assign(ctx, { files })),
    ...(confirmation && {
      confirmation: (input, run, store) => confirmation(input, { ...run, files } as RunInfo, store),
    }),
  };
}

/** For such a tool. Nothing in an agent that has no workspace. */
export function filesOf(run: RunInfo): Files | undefined {
  return (run as { readonly files?: Files }).files;
}
