import type { Entry, RequestAnswered } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import { changedFields } from "../../core/json.js";
import { readEntries } from "../../core/paging.js";
import type { Decision, Request } from "../../core/requests.js";
import type { StoredRun } from "../../core/store.js";
import { clip } from "../../core/text.js";
import type { Caller } from "../access.js";
import type { Engine } from "../engine.js";
import { maySeeDecision, presentDecision } from "./decisions.js";
import { withAsker } from "./inbox.js";

const MAX_QUOTED_CHARS = 300;

export function closedError(requestId: string, why: string, decision?: Decision): TSManusError {
  return new TSManusError(
    "request_closed",
    `Request ${JSON.stringify(requestId)} ${why}. This answer changed nothing.`,
    { decision },
  );
}

/** The error for an answer that comes too late. It says who was first, to those who may know. */
export async function explainClosed(
  engine: Pick<Engine, "store" | "policy" | "events">,
  caller: Caller,
  { summary, firstSeq }: StoredRun,
  requestId: string,
): Promise<TSManusError> {
  let request: Request | undefined;
  let answered: (Entry & RequestAnswered) | undefined;
  let isCancelled = false;
  for await (const entry of readEntries(engine.store, summary, firstSeq - 1)) {
    if (entry.runId !== summary.runId) continue;
    if (entry.type === "request.opened" && entry.request.id === requestId) request = entry.request;
    if (entry.type === "child.advanced") request ??= entry.requests.find(({ id }) => id === requestId);
    if (entry.type === "run.finished") isCancelled = entry.status === "cancelled";
    if (entry.type !== "request.answered" || entry.requestId !== requestId) continue;
    answered = entry;
    break;
  }
  if (request && !answered && isCancelled) return closedError(requestId, "is not open: its run was cancelled");
  if (!request || !answered) return closedError(requestId, "is not open: it was withdrawn, or the id is wrong");
  const { answer, by, at } = answered;
  if (by === undefined) return closedError(requestId, "has expired, and is denied");
  const decision = { request: withAsker(request, summary), answer, by, at };
  if (!(await maySeeDecision(engine, caller, decision))) return closedError(requestId, "is not open: it was answered");
  const shown = presentDecision(engine, caller, decision, summary.traceId);
  return closedError(requestId, `is not open: ${by} ${deed(shown)} at ${new Date(at).toISOString()}`, shown);
}

function deed({ request, answer }: Decision): string {
  const quoted = (value: unknown): string => clip(JSON.stringify(value), MAX_QUOTED_CHARS);
  if ("text" in answer) return `answered ${quoted(answer.text)}`;
  if ("happened" in answer) return `settled that the call ${answer.happened ? "happened" : "did not happen"}`;
  if (!answer.approve) return answer.reason ? `denied it (${quoted(answer.reason)})` : "denied it";
  return answer.input ? `approved it with ${quoted(changedFields(request.input, answer.input))}` : "approved it";
}
