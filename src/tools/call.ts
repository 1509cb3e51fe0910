import type { ToolFinished } from "../core/entries.js";
import { hasCode, messageOf } from "../core/errors.js";
import { compose, type ToolInvocation, type ToolOutcome } from "../core/extension.js";
import { Halt } from "../core/halt.js";
import { type Json, stringifyAnything } from "../core/json.js";
import type { Wait } from "../core/program.js";
import type { CallState } from "../core/state.js";
import { sha256 } from "../core/text.js";
import type { Write } from "../core/write.js";
import { duplicateOutcome, settleClaim } from "./business-keys.js";
import { changesToStore, type StoredChanges, withoutChanges } from "./changes.js";
import { earlierOutcome, effectKey, mayRepeatEarlier } from "./effects.js";
import { execute } from "./execute.js";
import type { CallRecord } from "./execution.js";
import { authorise } from "./gate.js";
import type { CallHost } from "./host.js";
import { throughMiddleware } from "./middleware.js";
import { type CallResult, effectOf, type Plan } from "./plan.js";
import { finishedEntry } from "./results.js";
import { continueWait, settleOrWait } from "./waits.js";

/**
 * Takes a valid call to its stored result, or to a wait. From the outside in: the host's middleware, policy
 * and approval, the guards, the intent record, the tool. `onAuthorised` says that no approval holds it up.
 */
export async function runCall(host: CallHost, plan: Plan, onAuthorised: () => void): Promise<Wait | undefined> {
  const { call, tool } = plan;
  const record: CallRecord = {
    unresolved: call.started !== undefined && call.started.effect !== "read" && (!call.paused || !!call.mayHaveActed),
  };

  async function inner({ input, traceparent, signal: passed }: ToolInvocation): Promise<ToolOutcome> {
    try {
      const effect = effectOf(tool, input);
      const inputText = stringifyAnything(input);
      const earlier = mayRepeatEarlier(host, call, effect) && (await earlierOutcome(host, call, inputText));
      if (earlier) {
        record.via = "earlier_attempt";
        if (host.run.dropped) record.repeats = effectKey(call.tool, JSON.parse(inputText) as Json);
        return earlier;
      }
      const asDuplicate = (): Promise<ToolOutcome | undefined> =>
        duplicateOutcome({ host, call, tool, input, inputText, effect, record });
      const refusal = await authorise(host, { call, tool, input, effect }, inputText, asDuplicate);
      if (refusal) return refusal;
      onAuthorised();
      const signal = passed === host.signal ? passed : AbortSignal.any([passed, host.signal]);
      const authorised = { host, call, tool, input, inputText, effect, traceparent, signal, record };
      return await compose(host.calls.guards, execute)(authorised);
    } catch (error) {
      if (error instanceof Halt || hasCode(error, "store_error") || host.signal.aborted) throw error;
      return (
        record.ran ?? { status: "error", output: `Not run. ${tool.name} could not be prepared: ${messageOf(error)}` }
      );
    }
  }

  let told: ToolOutcome | undefined;
  try {
    told = await throughMiddleware(host, plan, record, inner);
    const { status, output } = told;
    if (call.waiting) return await continueWait(host, call, tool, plan.input);
    if (status === "waiting") return { blockedOn: record.blockedOn };
    if (record.unresolved) {
      const why = status === "unknown" ? output : `an attempt was interrupted, and the next one ended with: ${output}`;
      return await settleOrWait(host, call, tool, plan.input, why);
    }
    await host.commit(() => resultWrite(host, plan, record, { status, output }));
    return undefined;
  } catch (error) {
    // The run was lost with a result in hand. It must not be lost too, nor the words that middleware gave it.
    const { status, output } = (told?.status === record.ran?.status ? told : record.ran) ?? {
      status: undefined,
      output: "",
    };
    if (
      call.started &&
      call.started.effect !== "read" &&
      !record.unresolved &&
      (status === "ok" || status === "refused")
    ) {
      host.reportLate(call.started, { status, output, schedules: record.changes?.schedules });
    }
    throw error;
  }
}

function resultWrite(host: CallHost, plan: Plan, record: CallRecord, result: CallResult): Write | Promise<Write> {
  const { call } = plan;
  const changes = result.status === "ok" && record.changes;
  if (!changes && !call.started?.key) return { entries: [resultEntry(plan, record, result, {})] };
  const happened = result.status === "ok" ? result.output : undefined;
  const settled = call.started && settleClaim(host.store, host.info.runId, call.started, happened);
  return Promise.all([changes ? changesToStore(host, changes) : {}, settled]).then(([stored, claims]) => ({
    entries: [resultEntry(plan, record, result, stored)],
    claims,
    jobs: (stored as StoredChanges).jobs,
  }));
}

function resultEntry(
  { call, tool }: Plan,
  record: CallRecord,
  result: CallResult,
  { refusal, state }: StoredChanges,
): ToolFinished {
  const { via, repeats, ending, images } = record;
  let entry = finishedEntry(call, refusal ? refusedResult(call, result, refusal) : result, tool);
  if (result.status === "ok" && !refusal && (via || ending || state)) entry = { ...entry, via, repeats, ending, state };
  // Where middleware has changed the words, it may have meant to withhold the result.
  if (images && entry.status === "ok" && result.output === record.ran?.output) {
    entry = { ...entry, images, hash: sha256(entry.output + images.map(({ data }) => data).join("")) };
  }
  return entry;
}

function refusedResult(call: CallState, { output }: CallResult, refusal: string): CallResult {
  if (call.started?.effect !== "read") return withoutChanges(call, output, refusal);
  return { status: "refused", output: `Nothing was saved: ${refusal}. Make the call again.` };
}
