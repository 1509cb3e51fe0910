import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import type { Tool } from "../../core/tool.js";
import { MARGIN_MS, withDeadline } from "../deadline.js";
import { refusingBadInput } from "../refusals.js";
import type { WorkspaceOf } from "../workspace/workspace.js";

const TIMEOUT_MS = 20_000;
const MAX_PATTERN_LENGTH = 2000;

const DESCRIPTION =
  "Find files in the workspace. With pattern it gives the lines that match, as path:line: text. " +
  "Without, it lists the files.";

const searchInput = z.object({
  pattern: z.string().max(MAX_PATTERN_LENGTH).optional().describe("A regular expression to find in each line."),
  glob: z.string().max(MAX_PATTERN_LENGTH).optional().describe("Only files of this name: *.csv, src/**/*.{ts,js}"),
  path: z.string().optional().describe("The folder or file to search. Default: the workspace."),
  ignore_case: z.boolean().optional(),
  encoding: z.string().max(40).optional().describe("Default utf-8."),
});

export type SearchInput = z.output<typeof searchInput>;

export function searchFilesTool(workspaceOf: WorkspaceOf, timeoutMs: number = TIMEOUT_MS): Tool {
  const message =
    `The search was stopped after ${timeoutMs / 1000} s. ` +
    "Narrow it with path or glob, or simplify the pattern: nested repeats such as (a+)+ can take for ever.";
  return defineTool({
    name: "search_files",
    description: DESCRIPTION,
    input: searchInput,
    effect: "read",
    timeoutMs: timeoutMs + MARGIN_MS,
    maxConcurrency: 8,
    execute: (input, ctx) =>
      refusingBadInput(ctx, async () => {
        const [{ search }, workspace] = await Promise.all([import("./search.js"), workspaceOf(ctx)]);
        const deadline = { ms: timeoutMs, message, signal: ctx.signal };
        return withDeadline(deadline, (signal) => search(workspace, input, signal));
      }),
  });
}
