import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { messageOf } from "../../core/errors.js";
import type { Tool } from "../../core/tool.js";
import { ChangeLog, type Committing } from "../changes/log.js";
import { settle } from "../changes/recorder.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { isOpenToCode } from "./guard.js";
import { Project } from "./project.js";

const TIMEOUT_MS = 300_000;

const DESCRIPTION =
  "Commit the changes that you made in this conversation. The user's own changes are left out. " +
  "Use it in place of git add and git commit, which cannot write in bash.";

const commitInput = z.object({
  message: z
    .string()
    .max(20_000)
    .refine((text) => text.trim() !== "" && !text.includes("\0"), "A message needs text, and cannot hold a NUL."),
  paths: z
    .array(z.string().min(1))
    .max(1000)
    .optional()
    .describe("Leave out, unless the user names what to commit: these files or folders whole, whoever changed them."),
});

/** `undoDir` holds the record of the session's changes. */
export function gitCommitTool(workspaceOf: WorkspaceOf, undoDir: string): Tool {
  return defineTool({
    name: "git_commit",
    description: DESCRIPTION,
    input: commitInput,
    effect: "external",
    timeoutMs: TIMEOUT_MS,
    isOptional: true,
    async execute(input, ctx) {
      const { prepareCommit, moveBranch, finishCommit } = await import("./commit.js");
      const refuse = (reason: string): never => ctx.refuse(`Nothing was committed. ${reason}`);
      const prepare = async (): Promise<{ project: Project; entry: Committing }> => {
        const workspace = await workspaceOf(ctx);
        const project = await Project.of(workspace, ctx.signal);
        if (!project)
          throw new Error("The workspace is in no git repository, or in one that tracks none of its files.");
        if (project.folder === "." && isOpenToCode(workspace.root))
          throw new Error(
            "A process that is older than this repository could change it meanwhile. Commit in the next turn.",
          );
        const log = new ChangeLog(workspace, undoDir, ctx);
        await settle(log);
        return { project, entry: await prepareCommit(project, log, { ...input, key: ctx.idempotencyKey }) };
      };
      const { project, entry } = await prepare().catch((error: unknown) => refuse(messageOf(error)));
      // From here on a cancel must not stop git, or the index would stay behind the branch.
      project.git.ignoreAbort();
      const problem = await moveBranch(project, entry);
      return problem === undefined ? finishCommit(project, entry) : refuse(problem);
    },
    async reconcile(_input, ctx) {
      const { hasLanded, finishCommit } = await import("./commit.js");
      const workspace = await workspaceOf(ctx);
      const entries = await new ChangeLog(workspace, undoDir, ctx).standing();
      const entry = entries.findLast((each) => each.type === "committing" && each.key === ctx.idempotencyKey);
      if (entry?.type !== "committing") return { happened: false };
      const project = await Project.of(workspace, ctx.signal);
      if (!project) return undefined;
      return (await hasLanded(project, entry))
        ? { happened: true, result: await finishCommit(project, entry) }
        : { happened: false };
    },
  });
}
