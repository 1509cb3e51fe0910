import type { Entry, RunFinished, ToolFinished } from "../../core/entries.js";
import type { FailureReason } from "../../core/result.js";
import { findCall, type RunState } from "../../core/state.js";
import { DENIED_BY_POLICY } from "../../tools/gate.js";
import { callIdOf } from "./dry-run.js";

const DECIDED_FAILURES: readonly (FailureReason | undefined)[] = [
  "max_steps",
  "stuck",
  "output_limit",
  "gave_up",
  "invalid_output",
  "task_failed",
];

/**
 * Whether the code decided on `entries[at]`, from the run as it stood. All else came from the world: from the model,
 * a tool, a person, the clock or a crash. `withMiddleware`: what `wrapTool` does counts as code.
 */
export function isDecision(run: RunState, entries: readonly Entry[], at: number, withMiddleware: boolean): boolean {
  const entry = entries[at] as Entry;
  const callId = callIdOf(entry);
  if (callId !== undefined) {
    if (findCall(run, callId)?.started || isConcern(entry)) return false;
    if (entry.type === "tool.finished" && entries[at + 1]?.type === "run.transferred") return true;
    return entry.type !== "tool.finished" || isVerdict(entry, entries[at - 1], withMiddleware);
  }
  switch (entry.type) {
    case "model.replied":
    case "run.noted":
      return true;
    case "context.compacted":
      return entry.trigger !== "overflow" && !isForFallback(entries, at);
    case "run.finished":
      return isDecidedEnding(run, entry);
    default:
      return isTeamDecision(entry);
  }
}

/** A confirmation that a tool asked for, because of what it found in the workspace. */
function isConcern(entry: Entry): boolean {
  const request = entry.type === "request.opened" ? entry.request : undefined;
  return request?.kind === "approval" && request.approver === "requester" && request.reason !== undefined;
}

/** A team's own decision. */
export function isTeamDecision(entry: Entry): boolean {
  return entry.type === "child.started" ? entry.duty !== undefined : /^(plan|task|review)\./.test(entry.type);
}

/** For the result of a call that never started. */
function isVerdict(
  { status, via, output }: ToolFinished,
  previous: Entry | undefined,
  withMiddleware: boolean,
): boolean {
  const wasRefused = previous?.type === "request.answered" && "approve" in previous.answer && !previous.answer.approve;
  if (wasRefused || status === "skipped" || status === "refused") return false;
  return withMiddleware || status === "invalid" || via !== undefined || output.startsWith(DENIED_BY_POLICY);
}

/** A fallback model, or one that `wrapModel` puts in, may have a smaller window than the agent's own. */
function isForFallback(entries: readonly Entry[], at: number): boolean {
  for (let index = at + 1; index < entries.length; index++) {
    const entry = entries[index] as Entry;
    if (entry.type === "model.replied") return entry.degraded !== undefined || entry.swapped !== undefined;
  }
  return false;
}

/** A budget that ran out in the middle of a reply, or in a child, ran out on what the journal does not hold. */
function isDecidedEnding(run: RunState, { status, reason, usage }: RunFinished): boolean {
  if (reason !== "token_budget") return status === "completed" || DECIDED_FAILURES.includes(reason);
  return !run.parent && !run.turn && run.children.length === 0 && usage.output === run.usage.output;
}
