import type { ToolFinished } from "./entries.js";
import { isHost, type RunInfo } from "./identity.js";
import type { FailureReason } from "./result.js";
import { READ_OUTPUT } from "./sources.js";

/**
 * Which stored texts may quote a fault: an exception from the host's code, or the error of a provider or the store.
 * Such a text can name hosts, paths and other users' data. It goes by what entries have always held, so it covers old journals too.
 */

/** In a call's result that is no `error`, an exception's text follows one of these. */
export const BEFORE_FAULT = {
  policy: "the check failed: ",
  schema: "could not check these arguments: ",
  extension: "An extension stopped the call: ",
  output: "its output cannot be written as JSON: ",
} as const;

/** The runtime words these failures wholly by itself. One that is not listed counts as a fault. */
const PLAIN_FAILURES: readonly (FailureReason | undefined)[] = [
  "max_steps",
  "token_budget",
  "spending_limit",
  "step_timeout",
  "task_timeout",
  "stuck",
  "output_limit",
  "invalid_output",
  "gave_up",
  "task_failed",
  "goal_not_met",
  "workflow_changed",
  "tool_missing",
  "crash_loop",
];

const CODE_TOOLS: readonly string[] = ["python_execute", "bash"];
const CODE_VERDICT = /^\[(Failed with exit code \d|Timed out after \d)/m;

/** Whether the run's own user is an admin, or the runtime itself. */
export function userReadsFaults(run: RunInfo): boolean {
  return run.roles.includes("admin") || isHost(run);
}

export function isFault(reason: FailureReason | undefined): boolean {
  return !PLAIN_FAILURES.includes(reason);
}

/** Where the first exception's text begins in a text that quotes results, or -1. */
export function faultAt(text: string): number {
  const places = Object.values(BEFORE_FAULT).flatMap((lead) => {
    const at = text.indexOf(lead);
    return at < 0 ? [] : at + lead.length;
  });
  return places.length > 0 ? Math.min(...places) : -1;
}

/** All of the result may be a fault's text. What the model's own code printed as it failed is the user's to read. */
export function isFaultyResult({ tool, status, output }: Pick<ToolFinished, "tool" | "status" | "output">): boolean {
  if (status === "error") return !(CODE_TOOLS.includes(tool) && CODE_VERDICT.test(output) && faultAt(output) < 0);
  // It gives pieces of any earlier result.
  return status === "unknown" || (status === "ok" && tool === READ_OUTPUT);
}
