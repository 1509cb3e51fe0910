import type { ToolFinished, ToolLate, ToolStarted } from "../core/entries.js";
import { canonicalJson, isRecord, toJson } from "../core/json.js";
import type { CallState } from "../core/state.js";
import { clip } from "../core/text.js";
import type { Settlement, Tool } from "../core/tool.js";
import type { Write } from "../core/write.js";
import { attempt, timeoutOf } from "./attempt.js";
import { adoptsAnothers, resultForAnother, settleClaim } from "./business-keys.js";
import { type Changes, changesToStore, waitWrite, withoutChanges } from "./changes.js";
import { WaitDirective } from "./directives.js";
import { idempotencyKeyOf, mustSettle } from "./execution.js";
import type { CallHost } from "./host.js";
import { askerIn, newRequest } from "./requests.js";
import { finishedEntry, MAX_SHOWN_CHARS, unknownOutcome } from "./results.js";
import { settlementWrite } from "./settlement.js";

export function startedWith(started: ToolStarted, input: unknown): boolean {
  return canonicalJson(started.input) === canonicalJson(toJson(input));
}

/**
 * Deals with a call that may have taken effect and will not be run again. `validated` is its input as today's
 * schema reads it. Resolves to false if the call now waits, for a person or as `reconcile` has asked.
 */
export async function resolveInterrupted(
  host: CallHost,
  call: CallState,
  tool: Tool,
  validated: unknown,
  why: string,
): Promise<boolean> {
  const started = call.started as ToolStarted;
  const { runId } = host.info;
  const isUnknown = mustSettle(started) && !call.late;
  const input = startedWith(started, validated) ? validated : structuredClone(started.input);
  const [settlement, changes] = isUnknown ? await reconcile(host, call, tool, input) : [""];
  await host.commit(() => {
    if (settlement instanceof WaitDirective) return waitWrite(host, call, settlement, changes);
    if (typeof settlement === "object") return reconciledWrite(host, call, tool, settlement, changes);
    // The tool's own result may have been stored since, and then there is nothing to ask.
    if (call.late) return resultWrite(host, call, call.late, tool);
    if (!mustSettle(started)) return { entries: [finishedEntry(call, unknownOutcome(why), tool)] };
    const reason = clip(`${why}${settlement}`, MAX_SHOWN_CHARS);
    const idempotencyKey = idempotencyKeyOf(runId, call);
    const request = newRequest(askerIn(host), call, started.input, { kind: "outcome", reason, idempotencyKey });
    return { entries: [{ type: "request.opened", request }] };
  });
  return call.result !== undefined;
}

async function resultWrite({ store, info }: CallHost, call: CallState, late: ToolLate, tool: Tool): Promise<Write> {
  const happened = late.status === "ok" ? late.output : undefined;
  const claims = await settleClaim(store, info.runId, call.started as ToolStarted, happened);
  return { entries: [finishedEntry(call, late, tool)], claims };
}

/** What the interrupted attempt would have saved or scheduled is gone with it, so `reconcile` may do that in its place. */
async function reconciledWrite(
  host: CallHost,
  call: CallState,
  tool: Tool,
  settlement: Settlement,
  changes: Changes | undefined,
): Promise<Write> {
  const write = await settlementWrite(host.store, host.info.runId, call, settlement, "reconcile", tool);
  const entry = write.entries[0] as ToolFinished;
  if (!changes || entry.status !== "ok") return write;
  const { refusal, state, jobs } = await changesToStore(host, changes);
  const told = refusal && finishedEntry(call, withoutChanges(call, entry.output, refusal), tool);
  return { ...write, entries: [{ ...entry, ...told, ...(state && { state }) }], jobs };
}

/** The tool's decision with its changes, or a clause that says why there is none. */
async function reconcile(
  host: CallHost,
  call: CallState,
  tool: Tool,
  input: unknown,
): Promise<readonly [Settlement | WaitDirective | string, (Changes | undefined)?]> {
  if (!tool.reconcile) return [""];
  host.checkMayStart();
  const options = { host, call, timeoutMs: timeoutOf(tool, input), signal: host.signal };
  const result = await attempt((ctx) => tool.reconcile?.(input as never, ctx), options);
  if (result.kind !== "returned") return [`; reconcile failed: ${result.reason}`];
  const { value, changes } = result;
  // A sleep would end as a success, with nothing found out. With no time to wait, it would be asked again at once.
  if (value instanceof WaitDirective && value.signal !== undefined && value.ms !== 0) return [value, changes];
  if (!isRecord(value) || typeof value.happened !== "boolean") return ["; reconcile could not tell"];
  const isAnothers = await adoptsAnothers(host, call.started as ToolStarted);
  return [{ happened: value.happened, result: isAnothers ? resultForAnother(call) : value.result }, changes];
}
