import type { RunInfo } from "./identity.js";
import type { Request } from "./requests.js";
import type { RunResult, RunSummary } from "./result.js";
import { openRequests, type RunState, saidIn } from "./state.js";
import type { RunRecord } from "./store.js";
import { traceIdOf } from "./trace.js";
import { openWaits, wakeTimes } from "./waits.js";

export function resultOf(run: RunState, sessionId: string): RunResult {
  const { finished, conflicts } = run;
  const waits = openWaits(run);
  return {
    runId: run.id,
    sessionId,
    status: run.status,
    text: finished?.text ?? run.text,
    usage: run.usage,
    requests: [...openRequests(run), ...(run.unsettled ?? [])].map((each) => ({ ...each, ...askerOf(run, sessionId) })),
    ...(waits.length > 0 && { waits }),
    ...(finished?.reason && { reason: finished.reason, error: finished.error }),
    ...(finished?.output !== undefined && { output: finished.output }),
    ...(run.degraded && { degraded: run.degraded }),
    ...(finished?.files && { files: finished.files }),
    ...(finished?.sources && { sources: finished.sources }),
    ...(finished?.forgedSources && { forgedSources: finished.forgedSources }),
    ...(conflicts.length > 0 && { conflicts }),
    ...(run.voided && { voidedApprovals: run.voided }),
  } as RunResult;
}

/** Who asks, as it stands now. A child's request is in its root's session. */
export function askerOf(run: RunState, sessionId: string): Pick<Request, "sessionId" | "requester" | "messages"> {
  return { sessionId: run.parent?.root.sessionId ?? sessionId, requester: run.identity.user, messages: saidIn(run) };
}

export function summaryOf(run: RunState, sessionId: string): RunSummary {
  const { agent, identity, title, steps, startedAt, updatedAt, via, replaces, forkOf, messageId } = run;
  const { tenant, user } = identity;
  return {
    ...resultOf(run, sessionId),
    agent,
    tenant,
    user,
    title,
    traceId: traceIdOf(run.traceparent),
    steps,
    startedAt,
    updatedAt,
    ...lineageOf(run),
    ...(via && { via }),
    ...(replaces && { replaces }),
    ...(forkOf && { forkOf }),
    ...(messageId && { messageId }),
  };
}

export function resultIn(summary: RunSummary): RunResult {
  const { agent, tenant, user, title, traceId, steps, startedAt, updatedAt, parentRunId, root, ...rest } = summary;
  const { via, replaces, forkOf, messageId, ...result } = rest;
  return result;
}

export function recordOf(run: RunState, sessionId: string, lastSeq: number): RunRecord {
  const summary = summaryOf(run, sessionId);
  const times = run.status === "waiting" ? wakeTimes(run) : [];
  const wakeAt = times.length > 0 ? Math.min(...times) : undefined;
  return { summary, firstSeq: run.firstSeq, lastSeq, owner: run.owner, wakeAt, blockedOn: run.blockedOn };
}

/** Frozen, since tools and hooks of one run share it. */
export function runInfoOf(run: RunState, sessionId: string): RunInfo {
  const { id: runId, agent, identity, context, traceparent } = run;
  const { tenant, user, roles = [] } = identity;
  const traceId = traceIdOf(traceparent);
  const place = run.parent && { ...lineageOf(run), taskId: run.parent.taskId };
  return deepFreeze({
    runId,
    sessionId,
    agent,
    tenant,
    user,
    roles,
    context,
    traceId,
    traceparent,
    ...place,
    ...(run.via && { via: run.via }),
  });
}

function lineageOf({ parent }: RunState): Pick<RunInfo, "parentRunId" | "root"> | undefined {
  return parent && { parentRunId: parent.runId, root: parent.root };
}

export function deepFreeze<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}
