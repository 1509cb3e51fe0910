import type { RunInfo } from "./identity.js";
import type { RunResult, RunSummary } from "./result.js";
import { openRequests, type RunState } from "./state.js";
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
    requests: [...openRequests(run), ...(run.unsettled ?? [])],
    ...(waits.length > 0 && { waits }),
    ...(finished?.reason && { reason: finished.reason, error: finished.error }),
    ...(finished?.output !== undefined && { output: finished.output }),
    ...(run.degraded && { degraded: run.degraded }),
    ...(finished?.files && { files: finished.files }),
    ...(finished?.sources && { sources: finished.sources }),
    ...(finished?.forgedSources && { forgedSources: finished.forgedSources }),
    ...(conflicts.length > 0 && { conflicts }),
  } as RunResult;
}

export function summaryOf(run: RunState, sessionId: string): RunSummary {
  const { agent, identity, title, steps, startedAt, updatedAt } = run;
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
  };
}

export function resultIn(summary: RunSummary): RunResult {
  const { agent, tenant, user, title, traceId, steps, startedAt, updatedAt, parentRunId, root, ...result } = summary;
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
  return deepFreeze({ runId, sessionId, agent, tenant, user, roles, context, traceId, traceparent, ...place });
}

function lineageOf({ parent }: RunState): Pick<RunInfo, "parentRunId" | "root"> | undefined {
  return parent && { parentRunId: parent.runId, root: parent.root };
}

export function deepFreeze<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}
