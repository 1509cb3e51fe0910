import type { RunFinished } from "../core/entries.js";
import type { RunEvent } from "../core/events.js";
import { isRecord, type Json } from "../core/json.js";
import type { Request } from "../core/requests.js";

export interface Call {
  /** Unique among all runs. */
  readonly id: string;
  readonly name: string;
  readonly input: Json;
}

export function callIdOf({ runId, callId }: { readonly runId: string; readonly callId: string }): string {
  return `${runId}.${callId}`;
}

/** The calls as the model wrote them. Arguments that are no JSON object read as none. */
export function callsOf({ runId, step, message }: RunEvent & { type: "model.replied" }): Call[] {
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

  see(event: RunEvent): void {
    if (event.type === "run.finished" || event.type === "run.waiting" || event.type === "run.resumed") {
      this.finished = event.type === "run.finished" ? event : undefined;
      this.isWaiting = event.type === "run.waiting";
    } else if (event.type === "request.opened") {
      const { request } = event;
      const runId = request.origin?.runId ?? event.runId;
      this.open.set(request.id, { request, callId: callIdOf({ runId, callId: request.callId }) });
    } else if (event.type === "request.answered") {
      this.open.delete(event.requestId);
    } else if (event.type === "tool.finished") {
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
