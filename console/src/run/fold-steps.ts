import type { StoredEvent } from "../../../src/core/events.js";
import { addCall } from "./fold-calls.js";
import type { Lane, RunView } from "./view.js";

/** The id of a step's card. A plain step is no call, and may be stored again after a resume. */
export function callIdOf(event: StoredEvent & { type: "step.started" | "step.finished" }): string {
  return event.type === "step.started" ? event.callId : `step ${event.seq}`;
}

export function isWorkflow({ events, root }: RunView): boolean {
  return events.some(({ type, runId }) => runId === root.runId && type.startsWith("step."));
}

/** A workflow's steps. One that starts an agent is shown by its child, and any other as a call. */
export function foldSteps(view: RunView, lane: Lane, event: StoredEvent): void {
  if (event.type !== "step.started" && event.type !== "step.finished") return;
  const { name, at } = event;
  const callId = callIdOf(event);
  view.steps.push({ lane, callIds: [callId] });
  if (event.type === "step.finished") {
    const { status: state, output, durationMs } = event;
    addCall(lane, { callId, tool: name, input: {}, state, finished: { output }, spans: [[at - durationMs, at]] });
  } else if (event.kind !== "agent") {
    addCall(lane, { callId, tool: name, input: event.input });
  }
}
