import { realpath } from "node:fs/promises";
import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import type { Tool } from "../../core/tool.js";
import { codeRules, DEFAULT_SECONDS, resultOfCode, timeoutInput } from "../process/code-tool.js";
import { findProgram, type Job, runProcess } from "../process/run-process.js";
import { runSandboxed, type SandboxedExit } from "../process/sandbox.js";
import type { Machine } from "../python/machine.js";
import { codeEnvironment } from "../python/run-python.js";
import type { WorkspaceOf } from "../workspace/workspace.js";

const DESCRIPTION =
  "Run a bash command in the workspace, and get what it prints. " +
  "Each call is a new shell with no input: files stay; cd, variables and background processes do not.";

/** Runs the command on standard input, so that its size is free. Errors go the way of the output, in order. */
const LAUNCHER = 'exec 2>&1; eval "$(cat)" </dev/null';

export function bashTool(workspaceOf: WorkspaceOf, machine: Machine): Tool {
  let program: string | undefined;
  return defineTool({
    name: "bash",
    description: DESCRIPTION,
    input: z.object({
      // The shell would drop it, and so run something else than what was approved.
      command: z
        .string()
        .min(1)
        .refine((command) => !command.includes("\0"), "A command cannot hold a NUL character."),
      timeout: timeoutInput,
    }),
    ...codeRules(machine.findBwrap),
    execute({ command, timeout = DEFAULT_SECONDS }, ctx) {
      async function run(): Promise<SandboxedExit> {
        program ??= await findBash();
        const interpreter = await machine.interpreterIfAny();
        const bwrap = await machine.findBwrap();
        const workspace = await workspaceOf(ctx);
        const job: Job = {
          program,
          args: ["--norc", "-c", LAUNCHER, "bash"],
          cwd: workspace.root,
          env: codeEnvironment(interpreter, bwrap !== false),
          stdin: command,
          timeoutMs: timeout * 1000,
          signal: ctx.signal,
        };
        if (!bwrap) return { ...(await runProcess(job)), notes: [] };
        const needs = interpreter?.needs ?? { program, prefixes: [], installation: [], libraries: [] };
        return runSandboxed(bwrap, workspace, needs, job);
      }
      const ifSilent = "The command ran and printed nothing.";
      return resultOfCode(ctx, { language: "bash", seconds: timeout, ifSilent, run });
    },
  });
}

/** The system's own comes first, since the sandbox shows the system's folders and not all of the PATH. */
async function findBash(): Promise<string> {
  const found = (await findProgram("/bin/bash")) ?? (await findProgram("bash"));
  if (found) return realpath(found);
  throw new TSManusError("missing_dependency", "It is neither in /bin nor on the PATH.");
}
