import type { ToolStarted } from "../core/entries.js";
import type { LateResult } from "../core/program.js";
import type { CallState } from "../core/state.js";
import type { Store } from "../core/store.js";
import type { Settlement, Tool } from "../core/tool.js";
import type { Write } from "../core/write.js";
import { settleClaim } from "./business-keys.js";
import { finishedEntry, outputFor, unknownOutcome } from "./results.js";

/** The result of a call whose unknown outcome a person or `reconcile` has decided. */
export async function settlementWrite(
  store: Store,
  runId: string,
  call: CallState,
  settlement: Settlement,
  via: "person" | "reconcile",
  tool?: Tool,
): Promise<Write> {
  const { late } = call;
  const decided = settledAs(settlement, late?.output, call, via);
  const contradicts = late !== undefined && late.status !== decided.status;
  const verdict = contradicts ? unknownOutcome(describeContradiction(late.status, late.output)) : decided;
  // While either side says that it happened, the key stays taken.
  const kept = [decided, late].find((side) => side?.status === "ok")?.output;
  return {
    entries: [{ ...finishedEntry(call, verdict, tool), via, ...(contradicts && { contradicts }) }],
    claims: await settleClaim(store, runId, call.started as ToolStarted, kept),
  };
}

export function describeContradiction(lateStatus: "ok" | "refused", output: string): string {
  const [judged, reported] =
    lateStatus === "ok" ? ["not to have happened", "success"] : ["to have happened", "a refusal"];
  return `the call was judged ${judged}, but the tool itself reported ${reported}, late: ${output}`;
}

export function settledAs(
  { happened, result }: Settlement,
  lateOutput?: string,
  call: Pick<CallState, "isStep"> = {},
  via: "person" | "reconcile" = "person",
): LateResult {
  if (!happened) {
    const note = via === "person" && typeof result === "string" ? ` The person who checked wrote: ${result}` : "";
    return { status: "refused", output: `The call was interrupted and did not happen. You may make it again.${note}` };
  }
  if (result !== undefined) return { status: "ok", output: outputFor(call, result) };
  const note = "The call was interrupted, but it did happen. Its result is not known. Do not repeat it.";
  return { status: "ok", output: lateOutput ?? outputFor(call, call.isStep ? undefined : note) };
}
