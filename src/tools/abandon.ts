import type { EntryBody } from "../core/entries.js";
import type { CallState } from "../core/state.js";
import { idempotencyKeyOf, mustSettle } from "./execution.js";
import type { CallResult } from "./plan.js";
import { type Asker, newRequest } from "./requests.js";
import { finishedEntry, unknownOutcome } from "./results.js";

/**
 * A true result for each open call of a run that will not go on. An outcome that must be settled keeps its request,
 * which outlives the run.
 */
export function abandonedEntries(asker: Asker, why: string): EntryBody[] {
  const { id: runId, turn } = asker.run;
  return (turn?.calls ?? []).flatMap((call): EntryBody[] => {
    if (call.result) return [];
    const finished = finishedEntry(call, resultOfOpenCall(call, why));
    const { started, open } = call;
    if (finished.status !== "unknown" || !started || !mustSettle(started) || open?.kind === "outcome")
      return [finished];
    const request = newRequest(asker, call, started.input, {
      kind: "outcome",
      reason: `${started.tool} was ${call.waiting || open ? "waiting" : "running"} when ${why}`,
      idempotencyKey: idempotencyKeyOf(runId, call),
    });
    return [{ type: "request.opened", request }, finished];
  });
}

function resultOfOpenCall({ started, late, paused, mayHaveActed }: CallState, why: string): CallResult {
  if (late) return late;
  if (!started) return { status: "skipped", output: `Not run: ${why}.` };
  // A business key is freed only by a settlement.
  if (paused && !mayHaveActed && !started.key)
    return { status: "refused", output: `Not done: it had stopped at a question when ${why}.` };
  if (started.effect === "read") return { status: "error", output: `Interrupted: ${why}.` };
  return unknownOutcome(`the call had started when ${why}`);
}
