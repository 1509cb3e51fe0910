import type { ModelReplied } from "../../../src/core/entries.js";
import type { RunEvent } from "../../../src/core/events.js";
import type { Json } from "../../../src/core/json.js";
import { type Call, callIn, type Lane, type RunView, type Wait } from "./view.js";

/** Gives each call of a reply its card at once, since some wait or never start. Returns their ids. */
export function addCalls(lane: Lane, { step, message, resolved }: ModelReplied): string[] {
  return message.calls.map((call, index) => {
    const callId = `${step}.${index + 1}`;
    const tool = resolved?.[index] ?? call.name;
    const input = parseArguments(call.arguments);
    addCall(lane, { callId, tool, input });
    return callId;
  });
}

export function addCall(lane: Lane, call: Pick<Call, "callId" | "tool" | "input"> & Partial<Call>): void {
  lane.calls.set(call.callId, lane.items.length);
  const progress = lane.earlyProgress?.get(call.callId);
  lane.items.push({ kind: "call", state: "queued", progress, spans: [], exchanges: [], ...call });
}

function parseArguments(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function foldCall(view: RunView, lane: Lane, event: RunEvent): void {
  switch (event.type) {
    case "tool.started":
      change(lane, event.callId, ({ startedAt = event.at }) => ({ state: "running", input: event.input, startedAt }));
      break;
    case "tool.progress":
      if (lane.calls.has(event.callId)) change(lane, event.callId, () => ({ progress: event.data }));
      else lane.earlyProgress = (lane.earlyProgress ?? new Map()).set(event.callId, event.data);
      break;
    case "run.transferred":
      lane.agent = event.to;
      change(lane, event.callId, () => ({ handOff: event }));
      break;
    case "tool.waiting": {
      const wait = { signal: event.signal, until: event.until };
      view.openWaits.set(`${lane.runId}.${event.callId}`, { ...wait, lane, callId: event.callId });
      change(lane, event.callId, (call) => ({ ...stopped(call, event.at), ...waiting(wait) }));
      break;
    }
    case "tool.finished":
      view.openWaits.delete(`${lane.runId}.${event.callId}`);
      change(lane, event.callId, (call) => ({
        ...stopped(call, event.at),
        state: event.status,
        finished: event,
        wait: undefined,
      }));
      break;
    case "tool.late":
      change(lane, event.callId, () => ({ late: event }));
      break;
    case "request.opened": {
      const { request } = event;
      view.openRequests.set(request.id, { lane, callId: request.callId });
      change(lane, request.callId, (call) => ({
        ...stopped(call, event.at),
        state: "waiting",
        input: request.input,
        // A wait that has timed out and is put to a person still takes its signal.
        wait: call.wait && { signal: call.wait.signal },
        exchanges: [...call.exchanges, { request }],
      }));
      break;
    }
    case "request.answered": {
      const open = view.openRequests.get(event.requestId);
      if (!open) break;
      view.openRequests.delete(event.requestId);
      change(open.lane, open.callId, ({ state, exchanges }) => ({
        state: state === "waiting" ? "queued" : state,
        exchanges: exchanges.map((one) => (one.request.id === event.requestId ? { ...one, answered: event } : one)),
      }));
      break;
    }
    case "run.finished":
      if (event.status === "cancelled") for (const each of view.lanes.values()) abandonCalls(each);
      else for (const open of view.openWaits.values()) interrupt(open.lane, open.callId);
      break;
    case "run.resumed":
      for (const { lane: owner, callId, ...wait } of view.openWaits.values())
        if (callIn(owner, callId)?.state === "interrupted") change(owner, callId, () => waiting(wait));
      break;
    case "child.finished":
      for (const open of view.openWaits.values())
        if (open.lane.runId === event.childRunId) interrupt(open.lane, open.callId);
      for (const open of [view.openRequests, view.openWaits])
        for (const [id, { lane: owner }] of open) if (owner.runId === event.childRunId) open.delete(id);
      break;
  }
}

function waiting(wait: Wait): Partial<Call> {
  return { state: wait.signal === undefined ? "sleeping" : "awaitingSignal", wait };
}

/** A wait of a run that has ended wakes nothing, unless the run is resumed. */
function interrupt(lane: Lane, callId: string): void {
  if (callIn(lane, callId)?.wait) change(lane, callId, () => ({ state: "interrupted", wait: undefined }));
}

/** A cancelled run's events end before its children have told how their calls ended. */
function abandonCalls(lane: Lane): void {
  for (const callId of lane.calls.keys()) {
    const call = callIn(lane, callId) as Call;
    if (call.finished) continue;
    const hasStarted = call.startedAt !== undefined || call.spans.length > 0;
    change(lane, callId, () => ({ state: hasStarted ? "unknown" : "skipped", wait: undefined }));
  }
}

function stopped({ startedAt, spans }: Call, at: number): Partial<Call> {
  return startedAt === undefined
    ? {}
    : { startedAt: undefined, progress: undefined, spans: [...spans, [startedAt, at]] };
}

function change(lane: Lane, callId: string, changes: (call: Call) => Partial<Call>): void {
  const call = callIn(lane, callId);
  if (call) lane.items[lane.calls.get(callId) as number] = { ...call, ...changes(call) };
}
