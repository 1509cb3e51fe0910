import type { ToolStarted } from "../core/entries.js";
import { canonicalJson, isRecord, toJson } from "../core/json.js";
import type { CallState } from "../core/state.js";
import { clip } from "../core/text.js";
import type { Settlement, Tool } from "../core/tool.js";
import { attempt, timeoutOf } from "./attempt.js";
import { idempotencyKeyOf, mustSettle } from "./execution.js";
import type { CallHost } from "./host.js";
import { openRequest } from "./requests.js";
import { finishedEntry, MAX_SHOWN_CHARS, unknownOutcome } from "./results.js";
import { settlementWrite } from "./settlement.js";

export function startedWith(started: ToolStarted, input: unknown): boolean {
  return canonicalJson(started.input) === canonicalJson(toJson(input));
}

/**
 * Deals with a call that may have taken effect and will not be run again. `validated` is its input as today's
 * schema reads it. Resolves to false if the call now waits for a person.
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
  if (!mustSettle(started)) {
    await host.commit(() => ({ entries: [finishedEntry(call, call.late ?? unknownOutcome(why), tool)] }));
    return true;
  }
  const input = startedWith(started, validated) ? validated : structuredClone(started.input);
  const settlement = await reconcile(host, call, tool, input);
  if (typeof settlement === "object") {
    await host.commit(() => settlementWrite(host.store, runId, call, settlement, "reconcile", tool));
    return true;
  }
  const reason = clip(`${why}${settlement}`, MAX_SHOWN_CHARS);
  await openRequest(host, call, started.input, {
    kind: "outcome",
    reason,
    idempotencyKey: idempotencyKeyOf(runId, call),
  });
  return false;
}

/** The tool's decision, or a clause that says why there is none. */
async function reconcile(host: CallHost, call: CallState, tool: Tool, input: unknown): Promise<Settlement | string> {
  if (!tool.reconcile) return "";
  host.checkMayStart();
  const options = { host, call, timeoutMs: timeoutOf(tool, input), signal: host.signal };
  const result = await attempt((ctx) => tool.reconcile?.(input as never, ctx), options);
  if (result.kind !== "returned") return `; reconcile failed: ${result.reason}`;
  const { value } = result;
  return isRecord(value) && typeof value.happened === "boolean"
    ? { happened: value.happened, result: value.result }
    : "; reconcile could not tell";
}
