import { realpath } from "node:fs/promises";
import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import type { Tool } from "../../core/tool.js";
import { type CodeExit, CodeProcess } from "../process/code-process.js";
import { codeRules, DEFAULT_SECONDS, resultOfCode, timeoutInput } from "../process/code-tool.js";
import { limitsOf, type SandboxLimits } from "../process/limits.js";
import { fileHint, missingPathIn } from "../process/name-hints.js";
import { type CodeOutcome, runCode } from "../process/run-code.js";
import { findProgram, type Job } from "../process/run-process.js";
import type { SandboxSetup } from "../process/sandbox.js";
import type { Machine } from "../python/machine.js";
import { codeEnvironment } from "../python/run-python.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { LAUNCHER, readExitCode } from "./launcher.js";

const DESCRIPTION =
  "Run a bash command in the workspace, and get what it prints. " +
  "Each call is a new shell with no input: files stay; cd, variables and background processes do not.";

export function bashTool(workspaceOf: WorkspaceOf, machine: Machine, sandboxLimits?: SandboxLimits): Tool {
  const limits = limitsOf(sandboxLimits);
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
      async function run(): Promise<CodeOutcome> {
        program ??= await findBash();
        const workspace = await workspaceOf(ctx);
        const equipment = await machine.forShell(program, { tenant: ctx.tenant, root: workspace.root });
        const bwrap = await machine.findBwrap();
        const job: Job = {
          program,
          args: ["--norc", "-c", LAUNCHER, "bash"],
          cwd: workspace.root,
          env: codeEnvironment(equipment, bwrap !== false),
          stdin: command,
          timeoutMs: timeout * 1000,
          signal: ctx.signal,
        };
        const outcome = readExitCode(
          command,
          await runCode({ bwrap, workspace, needs: equipment.needs, limits }, (setup) => runShell(job, setup)),
        );
        const missing = outcome.code === 0 ? undefined : missingPathIn(outcome.output);
        const hint = missing && (await fileHint(workspace, missing, outcome.files));
        return hint ? { ...outcome, notes: [hint, ...outcome.notes] } : outcome;
      }
      const ifSilent = "The command ran and printed nothing.";
      return resultOfCode(ctx, { language: "bash", seconds: timeout, ifSilent, run });
    },
  });
}

async function runShell(job: Job, setup: SandboxSetup | undefined): Promise<CodeExit> {
  job.signal?.throwIfAborted();
  const shell = await CodeProcess.start(job, setup);
  const { stdin, stdout, stderr } = shell.child;
  for (const stream of [stdout, stderr]) stream?.on("data", (chunk: Buffer) => shell.output.add(chunk));
  stdin?.end(job.stdin);
  return shell.supervise(job, setup);
}

/** The system's own comes first, since the sandbox shows the system's folders and not all of the PATH. */
async function findBash(): Promise<string> {
  const found = (await findProgram("/bin/bash")) ?? (await findProgram("bash"));
  if (found) return realpath(found);
  throw new TSManusError("missing_dependency", "It is neither in /bin nor on the PATH.");
}
