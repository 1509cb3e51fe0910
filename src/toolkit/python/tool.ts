import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { hasCode } from "../../core/errors.js";
import type { Tool } from "../../core/tool.js";
import { findSandbox, type Sandbox, type SandboxedExit } from "../process/sandbox.js";
import type { WorkspaceOf } from "../workspace/workspace.js";
import { findInterpreter, type Interpreter } from "./interpreter.js";
import { runPython } from "./run-python.js";

const DEFAULT_SECONDS = 120;
const MAX_SECONDS = 3600;

/** The runtime's limit lies this far beyond the call's own, which ends the code and returns what it printed. */
const MARGIN_MS = 20_000;

const DESCRIPTION =
  "Run Python 3 code in the workspace, and get what it prints. Use print() for every value that you need to see. " +
  "Each call is a new process: files stay, variables and imports do not.";

/** The code ran, and failed or timed out. The message holds what it printed. */
export class CodeFailure extends Error {}

export interface PythonOptions {
  readonly python?: string;
  readonly sandbox?: "auto" | false;
}

export function pythonTool(workspaceOf: WorkspaceOf, options: PythonOptions = {}): Tool {
  let interpreter: Interpreter | undefined;
  let sandbox: Promise<Sandbox> | undefined;

  /** Decided once, so that a call that was let through as sandboxed can only run sandboxed. */
  async function findBwrap(): Promise<string | false> {
    if (options.sandbox === false) return false;
    sandbox ??= findSandbox();
    const found = await sandbox;
    return found.works && found.bwrap;
  }

  return defineTool({
    name: "python_execute",
    description: DESCRIPTION,
    input: z.object({
      code: z.string().min(1),
      timeout: z.number().positive().max(MAX_SECONDS).optional().describe(`In seconds. Default ${DEFAULT_SECONDS}.`),
    }),
    effect: "exec",
    // Faulty code says nothing about the tool's health.
    breaker: false,
    approval: async () => !(await findBwrap()),
    timeoutMs: ({ timeout = DEFAULT_SECONDS }) => Math.ceil(timeout * 1000) + MARGIN_MS,
    async execute({ code, timeout = DEFAULT_SECONDS }, ctx) {
      try {
        interpreter ??= await findInterpreter(options.python);
        const call = { interpreter, code, timeoutMs: timeout * 1000, signal: ctx.signal };
        const exit = await runPython({ ...call, bwrap: await findBwrap(), workspace: await workspaceOf(ctx) });
        const result = describeExit(exit, timeout);
        if (exit.timedOut || exit.code !== 0) throw new CodeFailure(result);
        return result;
      } catch (error) {
        if (!hasCode(error, "missing_dependency")) throw error;
        return ctx.refuse(`Python is not available; tell the user if the task needs it. ${error.message}`);
      }
    },
  });
}

/** The verdict comes last, where clipping keeps it. */
function describeExit({ output, code, timedOut, notes }: SandboxedExit, seconds: number): string {
  const remarks = [...notes];
  if (timedOut) {
    remarks.push(`Timed out after ${seconds} s and was killed. Files may be partly written.`);
  } else if (code !== 0) {
    remarks.push(`Failed with exit code ${code}.`);
  } else if (output.trim() === "") {
    remarks.push("The code ran and printed nothing. Use print() to see a value.");
  }
  if (remarks.length === 0) return output;
  return [output.trimEnd(), ...remarks.map((remark) => `[${remark}]`)].filter(Boolean).join("\n");
}
