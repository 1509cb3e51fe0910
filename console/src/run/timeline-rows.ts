import type { ModelReplied, RequestAnswered } from "../../../src/core/entries.js";
import type { StoredEvent } from "../../../src/core/events.js";
import type { Request } from "../../../src/core/requests.js";
import { stepOf } from "../../../src/core/steps.js";
import { addUsage, NO_USAGE, type Usage, usageSince } from "../../../src/core/usage.js";
import { callIdOf } from "./fold-steps.js";
import { type Lane, laneOf, type RunView } from "./view.js";

type Span = readonly [from: number, to: number];

export type Row = {
  readonly lane: Lane;
  /** Without the time of a step's calls. */
  ms: number;
  readonly usage?: Usage;
} & (
  | { readonly kind: "reply"; readonly step: number; readonly entry: ModelReplied; readonly spans: Span[] }
  | {
      readonly kind: "step";
      readonly step: number;
      readonly name: string;
      readonly callId: string;
      readonly spans: Span[];
    }
  /** Requests to the model that failed before a reply. */
  | { readonly kind: "attempts"; readonly count: number }
  /** An attempt of a call that was then made again. */
  | { readonly kind: "retried"; readonly tool: string }
  /** What a run was doing when it failed or was cancelled. */
  | { readonly kind: "unfinished"; readonly status: string; readonly reason?: string }
  | { readonly kind: "request"; readonly request: Request; answered?: RequestAnswered; isOpen: boolean }
  | { readonly kind: "wait"; readonly signal?: string; isOpen: boolean }
  /** From a failure to its resume. */
  | { readonly kind: "stopped"; isOpen: boolean }
  | { readonly kind: "compaction" }
);

type WaitRow = Extract<Row, { isOpen: boolean }>;

/** Calls that ran side by side count once. */
export function toolMsOf(row: Row): number {
  let [ms, countedUntil] = [0, 0];
  for (const [from, to] of "spans" in row ? row.spans.toSorted(([a], [b]) => a - b) : []) {
    ms += Math.max(0, to - Math.max(from, countedUntil));
    countedUntil = Math.max(countedUntil, to);
  }
  return ms;
}

/** What the run's totals have beyond these rows. The time is below zero where rows overlap. */
export function restOf(view: RunView, rows: readonly Row[]): { ms: number; usage: Usage } {
  const ms = rows.reduce((left, row) => left - row.ms - toolMsOf(row), view.updatedAt - view.startedAt);
  return { ms, usage: usageSince(usageIn(rows), view.usage) };
}

function usageIn(rows: readonly Row[]): Usage {
  return rows.reduce((sum, { usage = NO_USAGE }) => addUsage(sum, usage), NO_USAGE);
}

/** All that a run spent time or tokens on, in order. */
export function rowsOf(view: RunView): Row[] {
  const rows: Row[] = [];
  /** The keys of these are the id of a run with that of a step or a call. */
  const spans = new Map<string, Span[]>();
  const running = new Map<string, { from: number; step?: Span[] }>();
  /** By the key of a call, the id of a request, or the id of a run that has failed. */
  const waiting = new Map<string, { row: WaitRow; since: number }>();
  /** When each run last stored something that its rows account for. */
  const lastAt = new Map<string, number>();

  function beginWait(key: string, since: number, row: WaitRow): void {
    rows.push(row);
    waiting.set(key, { row, since });
  }
  function endWait(key: string, at: number, answered?: RequestAnswered): void {
    const { row, since = at } = waiting.get(key) ?? {};
    if (!row) return;
    Object.assign(row, { ms: at - since, isOpen: false }, answered && { answered });
    lastAt.set(row.lane.runId, at);
    waiting.delete(key);
  }
  function stopCall({ runId, at }: StoredEvent, callId: string): void {
    const call = running.get(`${runId}.${callId}`);
    call?.step?.push([call.from, at]);
    running.delete(`${runId}.${callId}`);
    endWait(`${runId}.${callId}`, at);
  }
  function spansOf({ runId }: StoredEvent, step: number, ...first: Span[]): Span[] {
    spans.set(`${runId}.${step}`, first);
    return first;
  }
  function endRun(
    lane: Lane,
    at: number,
    { status, reason }: { status: string; reason?: string },
    usage?: Usage,
  ): void {
    const ms = at - (lastAt.get(lane.runId) ?? at);
    if (status !== "completed") rows.push({ kind: "unfinished", lane, status, reason, ms, usage });
  }

  for (const event of view.events) {
    const { runId, at } = event;
    const lane = laneOf(view, runId);
    switch (event.type) {
      case "model.replied": {
        const { step, usage, wasted, failed, durationMs } = event;
        const { attempts: count = 1, durationMs: ms = 0 } = failed ?? {};
        if (failed || wasted) rows.push({ kind: "attempts", lane, count, ms, usage: wasted });
        rows.push({ kind: "reply", lane, step, entry: event, ms: durationMs - ms, usage, spans: spansOf(event, step) });
        break;
      }
      case "step.started":
      case "step.finished": {
        const { step, name } = event;
        const ran: Span[] = event.type === "step.finished" ? [[at - event.durationMs, at]] : [];
        rows.push({
          kind: "step",
          lane,
          step,
          name,
          callId: callIdOf(event),
          ms: 0,
          spans: spansOf(event, step, ...ran),
        });
        break;
      }
      case "tool.started": {
        const earlier = running.get(`${runId}.${event.callId}`);
        if (earlier) rows.push({ kind: "retried", lane, tool: event.tool, ms: at - earlier.from });
        running.set(`${runId}.${event.callId}`, { from: at, step: spans.get(`${runId}.${stepOf(event.callId)}`) });
        break;
      }
      case "child.started":
        // The child's own rows have this call's time.
        running.delete(`${runId}.${event.callId}`);
        lastAt.set(event.childRunId, at);
        break;
      case "tool.waiting":
        stopCall(event, event.callId);
        beginWait(`${runId}.${event.callId}`, at, { kind: "wait", lane, signal: event.signal, ms: 0, isOpen: true });
        break;
      case "tool.finished":
        stopCall(event, event.callId);
        break;
      case "request.opened":
        stopCall(event, event.request.callId);
        beginWait(event.request.id, at, { kind: "request", lane, request: event.request, ms: 0, isOpen: true });
        break;
      case "request.answered":
        endWait(event.requestId, at, event);
        break;
      case "context.compacted":
        if (event.usage)
          rows.push({ kind: "compaction", lane, ms: at - (lastAt.get(runId) ?? at), usage: event.usage });
        break;
      case "child.finished":
        for (const [key, { row }] of waiting) if (row.lane.runId === event.childRunId) endWait(key, at);
        endRun(laneOf(view, event.childRunId), at, event);
        break;
      case "run.finished":
        if (event.status !== "failed") for (const key of waiting.keys()) endWait(key, at);
        endRun(lane, at, event, event.status === "completed" ? undefined : usageSince(usageIn(rows), event.usage));
        if (event.status === "failed")
          waiting.set(runId, { row: { kind: "stopped", lane, ms: 0, isOpen: true }, since: at });
        break;
      case "run.resumed": {
        const stopped = waiting.get(runId);
        if (stopped) rows.push(stopped.row);
        endWait(runId, at);
        break;
      }
    }
    // A message comes at any time, and is no work of the run's.
    if (event.type !== "message.sent") lastAt.set(runId, at);
  }
  for (const { row, since } of waiting.values()) row.ms = view.updatedAt - since;
  if (view.root.status === "running") for (const { from, step } of running.values()) step?.push([from, view.updatedAt]);
  return rows;
}
