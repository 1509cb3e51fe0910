import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import type { Tool } from "../../core/tool.js";
import { codeRules, DEFAULT_SECONDS, resultOfCode, timeoutInput } from "../process/code-tool.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import type { Machine } from "./machine.js";
import { runPython } from "./run-python.js";

const DESCRIPTION =
  "Run Python 3 code in the workspace, and get what it prints. Use print() for every value that you need to see. " +
  "Each call is a new process: files stay, variables and imports do not.";

export function pythonTool(workspaceOf: WorkspaceOf, machine: Machine): Tool {
  return defineTool({
    name: "python_execute",
    description: DESCRIPTION,
    input: z.object({ code: z.string().min(1), timeout: timeoutInput }),
    ...codeRules(machine.findBwrap),
    execute: ({ code, timeout = DEFAULT_SECONDS }, ctx) =>
      resultOfCode(ctx, {
        language: "Python",
        seconds: timeout,
        ifSilent: "The code ran and printed nothing. Use print() to see a value.",
        run: async () =>
          runPython({
            interpreter: await machine.interpreter(),
            bwrap: await machine.findBwrap(),
            workspace: await workspaceOf(ctx),
            code,
            timeoutMs: timeout * 1000,
            signal: ctx.signal,
          }),
      }),
  });
}
