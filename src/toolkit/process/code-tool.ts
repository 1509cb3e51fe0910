import { z } from "zod";
import { hasCode } from "../../core/errors.js";
import type { ToolContext, ToolDefinition } from "../../core/tool.js";
import { findSandbox, type Sandbox, type SandboxedExit } from "./sandbox.js";

export const DEFAULT_SECONDS = 120;
const MAX_SECONDS = 3600;

/** The runtime's limit lies this far beyond the call's own, which ends the code and returns what it printed. */
const MARGIN_MS = 20_000;

export const timeoutInput = z
  .number()
  .positive()
  .max(MAX_SECONDS)
  .optional()
  .describe(`In seconds. Default ${DEFAULT_SECONDS}.`);

/** The code ran, and failed or timed out. The message holds what it printed. */
export class CodeFailure extends Error {}

/** Gives the path of bubblewrap, or false where code would run with all the rights of this process. */
export type FindBwrap = () => Promise<string | false>;

/** Decides once, so that a call that was let through as sandboxed can only run sandboxed. */
export function bwrapFinder(setting: "auto" | false | undefined): FindBwrap {
  let sandbox: Promise<Sandbox> | undefined;
  return async () => {
    if (setting === false) return false;
    sandbox ??= findSandbox();
    const found = await sandbox;
    return found.works && found.bwrap;
  };
}

type CodeRules = Pick<ToolDefinition<never, { timeout?: number }>, "effect" | "breaker" | "approval" | "timeoutMs">;

/** The settings of every tool that runs a model's code. */
export function codeRules(findBwrap: FindBwrap): CodeRules {
  return {
    effect: "exec",
    // Faulty code says nothing about the tool's health.
    breaker: false,
    approval: async () => !(await findBwrap()),
    timeoutMs: ({ timeout = DEFAULT_SECONDS }) => Math.ceil(timeout * 1000) + MARGIN_MS,
  };
}

export interface CodeCall {
  readonly language: string;
  readonly seconds: number;
  /** Said of code that succeeds and prints nothing. */
  readonly ifSilent: string;
  readonly run: () => Promise<SandboxedExit>;
}

/** Returns what the code printed, throws it if the code failed, and refuses if it could not start. */
export async function resultOfCode(ctx: ToolContext, call: CodeCall): Promise<string> {
  try {
    const exit = await call.run();
    const result = describeExit(exit, call);
    if (exit.timedOut || exit.code !== 0) throw new CodeFailure(result);
    return result;
  } catch (error) {
    if (!hasCode(error, "missing_dependency")) throw error;
    return ctx.refuse(`${call.language} is not available; tell the user if the task needs it. ${error.message}`);
  }
}

/** The verdict comes last, where clipping keeps it. */
function describeExit({ output, code, timedOut, notes }: SandboxedExit, { seconds, ifSilent }: CodeCall): string {
  const remarks = [...notes];
  if (timedOut) {
    remarks.push(`Timed out after ${seconds} s and was killed. Files may be partly written.`);
  } else if (code !== 0) {
    remarks.push(`Failed with exit code ${code}.`);
  } else if (output.trim() === "") {
    remarks.push(ifSilent);
  }
  if (remarks.length === 0) return output;
  return [output.trimEnd(), ...remarks.map((remark) => `[${remark}]`)].filter(Boolean).join("\n");
}
