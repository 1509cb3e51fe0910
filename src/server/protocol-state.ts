import type { RunFinished } from "../core/entries.js";
import type { RunEvent } from "../core/events.js";
import { isRecord, type Json } from "../core/json.js";
import type { Request } from "../core/requests.js";
import type { RunWait } from "../core/waits.js";

export interface Call {
  /** Unique among all runs. */
  readonly id: string;
  readonly name: string;
  readonly input: Json;
}

export function callIdOf({ runId, callId }: { readonly runId: string; readonly callId: string }): string {
  return `${runId}.${callId}`;
}

/** The calls that a reply or a workflow's step asks for, as written. Arguments that are no JSON object read as none. */
export function callsOf(event: RunEvent & { type: "model.replied" | "step.started" }): Call[] {
  if (event.type === "step.started")
    return event.kind === "agent" ? [] : [{ id: callIdOf(event), name: event.name, input: event.input }];
  const { runId, step, message } = event;
  return message.calls.map((call, index) => {
    const id = callIdOf({ runId, callId: `${step}.${index + 1}` });
    try {
      const input: Json = JSON.parse(call.arguments);
      return { id, name: call.name, input: isRecord(input) ? input : {} };
    } catch {
      return { id, name: call.name, input: {} };
    }
  });
}

/** How a run stands after the events seen so far. A wait or a failure is final only if nothing follows it. */
export class RunStatusTracker {
  finished: RunFinished | undefined;
  isWaiting = false;
  /** By the request's id. `callId` is that of a {@link Call}. */
  readonly open = new Map<string, { readonly request: Request; readonly callId: string }>();
  /** By the id of the {@link Call}. */
  readonly waits = new Map<string, RunWait>();

  see(event: RunEvent): void {
    if (event.type === "run.finished" || event.type === "run.waiting" || event.type === "run.resumed") {
      this.finished = event.type === "run.finished" ? event : undefined;
      this.isWaiting = event.type === "run.waiting";
    } else if (event.type === "request.opened") {
      const { request } = event;
      const runId = request.origin?.runId ?? event.runId;
      const callId = callIdOf({ runId, callId: request.callId });
      this.open.set(request.id, { request, callId });
      // A wait that has timed out and is put to a person still takes its signal.
      const wait = this.waits.get(callId);
      if (wait) this.waits.set(callId, { ...wait, until: undefined });
    } else if (event.type === "tool.waiting") {
      const { runId, callId, tool, signal, until, at: since } = event;
      this.waits.set(callIdOf(event), { runId, callId, tool, signal, since, until });
    } else if (event.type === "child.finished") {
      for (const [id, { runId }] of this.waits) if (runId === event.childRunId) this.waits.delete(id);
    } else if (event.type === "request.answered") {
      this.open.delete(event.requestId);
    } else if (event.type === "tool.finished") {
      this.waits.delete(callIdOf(event));
      for (const [id, { callId }] of this.open) if (callId === callIdOf(event)) this.open.delete(id);
    }
  }

  /** Why a run that is not waiting has no answer. */
  problem(runId: string): string {
    const { finished } = this;
    if (!finished) return `The stream ended before run ${runId} did. The run is stored, and goes on.`;
    if (finished.status === "cancelled") return "The run was cancelled.";
    return `The run failed (${finished.reason}): ${finished.error?.message}`;
  }
}
