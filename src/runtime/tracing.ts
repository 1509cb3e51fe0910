import type { RunInfo } from "../core/identity.js";
import type { RunResult } from "../core/result.js";
import { readTraceparent, traceIdOf } from "../core/trace.js";
import { detached } from "./detach.js";
import type { EventDispatcher } from "./events/dispatcher.js";

interface Ending {
  readonly ended: Promise<void>;
  readonly result: RunResult | undefined;
}

/** An observer's failure is its own: it must not cost a run. */
function traceparentFrom(ask: () => unknown): string | undefined {
  try {
    return readTraceparent(ask());
  } catch {
    return undefined;
  }
}

/** The trace that the caller is in, if an extension knows of one. */
export function ambientTraceparent({ extensions }: EventDispatcher, agent: string): string | undefined {
  let found: string | undefined;
  for (const extension of extensions) found ??= traceparentFrom(() => extension.traceparent?.(agent));
  return found;
}

/** Tells the extensions of a new execution. Returns the run as that execution's calls are to see it. */
export function announceExecution(
  { extensions, redactor }: EventDispatcher,
  stored: RunInfo,
  execution: Ending,
): RunInfo {
  let run = stored;
  for (const extension of extensions) {
    if (!extension.onDrive) continue;
    const ended = execution.ended.then(() => redactor.fields(execution.result));
    const traceparent = traceparentFrom(() => detached(() => extension.onDrive?.(run, ended)));
    if (traceparent && traceIdOf(traceparent) === run.traceId) run = Object.freeze({ ...run, traceparent });
  }
  return run;
}
