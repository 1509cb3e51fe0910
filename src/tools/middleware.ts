import { messageOf } from "../core/errors.js";
import { compose, type Handler, type ToolInvocation, type ToolOutcome } from "../core/extension.js";
import { BEFORE_FAULT } from "../core/faults.js";
import { type CallRecord, isRepeatable } from "./execution.js";
import type { CallHost } from "./host.js";
import type { Plan } from "./plan.js";

const TOO_LATE: ToolOutcome = { status: "skipped", output: "Not run: the middleware had already answered." };

/**
 * Passes a call through the host's middleware, which is trusted with the words of a result but not with the
 * facts: it cannot start a call twice, leave one running, or change what became of one that had effects.
 */
export async function throughMiddleware(
  host: CallHost,
  plan: Plan,
  record: CallRecord,
  inner: Handler<ToolInvocation, ToolOutcome>,
): Promise<ToolOutcome> {
  const { call, tool, input, effect } = plan;
  const { info: run, signal } = host;
  const invocation: ToolInvocation = {
    tool,
    input,
    effect,
    callId: call.id,
    run,
    traceparent: run.traceparent,
    signal,
  };
  if (host.calls.middleware.length === 0) return inner(invocation);
  let latest: Promise<ToolOutcome> | undefined;
  let isOpen = true;
  const isFinal = (last: ToolOutcome): boolean =>
    last.status === "waiting" || (!!call.started && !isRepeatable(call.started));
  const next = (passed: ToolInvocation): Promise<ToolOutcome> => {
    if (!isOpen) return Promise.resolve(TOO_LATE);
    latest = latest?.then((last) => (isFinal(last) ? last : inner(passed))) ?? inner(passed);
    latest.catch(() => {});
    return latest;
  };
  let told: ToolOutcome;
  try {
    told = checked(await compose(host.calls.middleware, next)(invocation), latest !== undefined);
  } catch (error) {
    told = { status: "error", output: `${BEFORE_FAULT.extension}${messageOf(error)}` };
  }
  isOpen = false;
  const truth = await latest;
  if (!truth) return told;
  if (truth.status === "waiting" || told.status === "waiting") return truth;
  if (told.status === truth.status || !call.started || call.started.effect === "read") return told;
  if (record.unresolved || truth.status !== "ok") return truth;
  return { status: "ok", output: `The call ran, but its result was withheld. ${told.output}` };
}

function checked(outcome: ToolOutcome, reachedTool: boolean): ToolOutcome {
  const statuses = ["ok", "error", "unknown", "refused", "invalid", "denied", "skipped", reachedTool && "waiting"];
  if (typeof outcome?.output === "string" && statuses.includes(outcome.status)) return outcome;
  throw new TypeError("wrapTool must return { status, output }");
}
