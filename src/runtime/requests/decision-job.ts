import type { DecisionRecord } from "../../core/erasure.js";
import { hashOf, type Job, type JobChange, newVersion } from "../../core/jobs.js";
import { type JsonObject, toJson } from "../../core/json.js";
import type { Decision, Request } from "../../core/requests.js";

export type DecisionJob = Job & {
  readonly data: { readonly decision: Decision & JsonObject; readonly traceId: string };
};

const LATEST_TIME = 36 ** 10 - 1;
const TIES = 36 ** 4;

/** Orders this process's decisions of one millisecond. */
let made = 0;

/** The start of the ids of the decisions made at `at`. Ids sort from the newest to the oldest. */
export function placeOf(at: number): string {
  return `decision_${(LATEST_TIME - Math.floor(Math.min(Math.max(at, 0), LATEST_TIME))).toString(36).padStart(10, "0")}`;
}

function jobOf(tenant: string, decision: Decision, traceId: string, tie: number): JobChange {
  const { id: requestId, requester: user, sessionId } = decision.request;
  const id = `${placeOf(decision.at)}${tie.toString(36).padStart(4, "0")}${hashOf(requestId).slice(0, 32)}`;
  const data = toJson({ decision, traceId }) as JsonObject;
  return { id, job: { id, kind: "decision", tenant, user, sessionId, version: newVersion(), data } };
}

/** Stored with the answer, so that decisions can be listed without reading journals. It is erased with its session. */
export function decisionJob(tenant: string, decision: Decision, traceId: string): JobChange {
  return jobOf(tenant, decision, traceId, TIES - 1 - (made++ % TIES));
}

/** What stays in the list once the session is erased. The same record always gives the same job. */
export function erasedDecisionJob(archive: string, { requestId, answer, by, at, ...call }: DecisionRecord): JobChange {
  const { runId, sessionId, requester, callId, tool } = call;
  const kind = "approve" in answer ? "approval" : "outcome";
  const request = {
    id: requestId,
    kind,
    runId,
    sessionId,
    requester,
    callId,
    tool,
    input: null,
    messages: [],
    openedAt: at,
  };
  return jobOf(archive, { request: request as unknown as Request, answer, by, at, erased: true }, "", 0);
}
