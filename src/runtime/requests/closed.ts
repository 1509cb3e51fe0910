import { TSManusError } from "../../core/errors.js";
import { changedFields } from "../../core/json.js";
import type { Decision } from "../../core/requests.js";
import type { StoredRun } from "../../core/store.js";
import { clip } from "../../core/text.js";
import type { Caller } from "../access.js";
import { type StatusHost, statusIn } from "./status.js";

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
  engine: StatusHost,
  caller: Caller,
  record: StoredRun,
  requestId: string,
): Promise<TSManusError> {
  // The run may have been cancelled since the record was read.
  const now = (await engine.store.getRun(record.summary.runId)) ?? record;
  const { status, decision } = (await statusIn(engine, caller, now, requestId)) ?? {};
  if (decision) {
    const when = new Date(decision.at).toISOString();
    return closedError(requestId, `is not open: ${decision.by} ${deed(decision)} at ${when}`, decision);
  }
  if (status === "answered") return closedError(requestId, "is not open: it was answered");
  if (status === "expired") return closedError(requestId, "has expired, and is denied");
  if (status && now.summary.status === "cancelled") return closedError(requestId, "is not open: its run was cancelled");
  return closedError(requestId, "is not open: it was withdrawn, or the id is wrong");
}

function deed({ request, answer }: Decision): string {
  const quoted = (value: unknown): string => clip(JSON.stringify(value), MAX_QUOTED_CHARS);
  if ("text" in answer) return `answered ${quoted(answer.text)}`;
  if ("happened" in answer) return `settled that the call ${answer.happened ? "happened" : "did not happen"}`;
  if (!answer.approve) return answer.reason ? `denied it (${quoted(answer.reason)})` : "denied it";
  return answer.input ? `approved it with ${quoted(changedFields(request.input, answer.input))}` : "approved it";
}
