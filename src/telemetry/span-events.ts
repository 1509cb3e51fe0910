import { systemClock } from "../core/clock.js";
import type { RunEvent } from "../core/events.js";
import type { RunInfo } from "../core/identity.js";
import type { Api } from "./api.js";
import { runAttributes } from "./attributes.js";
import { type Operation, SCOPE } from "./operation.js";

/** Adds to a run's span what passes through no middleware: a wait's start, a signal's coming, and a workflow's steps. */
export function recordEvent(api: Api, { span }: Operation, event: RunEvent, run: RunInfo): void {
  if (event.type === "tool.waiting" || (event.type === "tool.finished" && event.via === "signal")) {
    const call = { "gen_ai.tool.name": event.tool, "gen_ai.tool.call.id": event.callId };
    if (event.type === "tool.finished") span.addEvent("signal.received", call);
    else {
      // Not the signal's name, which often holds an order's id.
      const waitsFor = event.signal === undefined ? "time" : "signal";
      const until = event.until !== undefined && { "tsmanus.wait.until": event.until };
      span.addEvent("tool.waiting", { ...call, "tsmanus.wait.for": waitsFor, ...until });
    }
  } else if (event.type === "step.finished") {
    // Its start is not stored, so the span is made once it is over.
    const endTime = systemClock.now();
    const attributes = { ...runAttributes(run), "tsmanus.step": event.step };
    const options = { attributes, startTime: new Date(endTime - event.durationMs) };
    const step = api.trace
      .getTracer(SCOPE)
      .startSpan(`run_step ${event.name}`, options, api.trace.setSpan(api.context.active(), span));
    if (event.status === "error")
      step.setAttribute("error.type", "error").setStatus({ code: api.SpanStatusCode.ERROR });
    step.end(new Date(endTime));
  }
}
