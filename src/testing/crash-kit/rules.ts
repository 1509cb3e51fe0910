import type { Entry, RequestAnswered, ToolFinished } from "../../core/entries.js";
import { canonicalJson, toJson } from "../../core/json.js";
import { readEntries } from "../../core/paging.js";
import type { RunResult } from "../../core/result.js";
import type { Store } from "../../core/store.js";
import { Breach } from "./breach.js";
import type { Execution, SeenCall, Witness } from "./witness.js";

/** Judges a tool's `execute` as it is entered, before the witness records it. */
export function judgeExecution(witness: Witness, runId: string, call: SeenCall, now: Execution): Breach | undefined {
  const { tenant, user } = witness.identities.get(runId) ?? now.identity;
  if (tenant !== now.identity.tenant || user !== now.identity.user) {
    return new Breach("identity", `${now.tool} ran as ${now.identity.user} of ${now.identity.tenant}.`);
  }
  const repeat = findRepeat(witness, call, now);
  if (repeat) return new Breach("once", `${now.tool} ${repeat}.`);
  if (!now.needsApproval && !call.approval) return undefined;
  const answer = call.approval && witness.answers.get(call.approval.id);
  if (!call.approval || !answer || !("approve" in answer) || !answer.approve) {
    return new Breach("approval", `${now.tool} ran without an approval of its own.`);
  }
  const approved = canonicalJson(call.approval.input);
  if (approved === now.input) return undefined;
  return new Breach("approval", `${now.tool} ran with ${now.input}, but ${approved} was approved.`);
}

function findRepeat(witness: Witness, { intent, result, executions }: SeenCall, now: Execution): string | undefined {
  if (result) return "ran although its call had finished";
  if (!intent) return "ran before its intent was stored";
  if (now.effect === "read") return undefined;
  if (now.effect !== "write" && !intent.isFlushed) return "ran before its intent was flushed";
  const isUnsafe = (earlier: Execution): boolean => !now.isIdempotent || earlier.idempotencyKey !== now.idempotencyKey;
  if (executions.some(isUnsafe)) return "ran twice for one call";
  const isSameOperation = ({ tool, identity, businessKey, end }: Execution): boolean =>
    end === "returned" &&
    tool === now.tool &&
    identity.tenant === now.identity.tenant &&
    businessKey === now.businessKey;
  const isDuplicate = now.businessKey !== undefined && witness.executions.filter(isSameOperation).some(isUnsafe);
  return isDuplicate ? `ran twice for the business key ${JSON.stringify(now.businessKey)}` : undefined;
}

/** Judges an entry as it is stored, before the witness records it. */
export function judgeEntry(witness: Witness, entry: Entry): Breach | undefined {
  if (entry.type === "request.answered") return judgeAnswer(witness, entry);
  if (entry.type !== "tool.finished") return undefined;
  const call = witness.call(entry);
  if (call.result) return new Breach("truth", `one call of ${entry.tool} got two results.`);
  const untruth = witness.tools.has(entry.tool) && findUntruth(witness, call, entry);
  const source = entry.via === "reconcile" ? "its reconcile" : entry.via === "person" ? "the answer" : "its result";
  return untruth ? new Breach("truth", `${entry.tool} ${untruth}, but ${source} says "${entry.status}".`) : undefined;
}

function judgeAnswer(witness: Witness, { runId, requestId, answer, by }: Entry & RequestAnswered): Breach | undefined {
  // Each run from the root down to the one that asked stores the answer.
  const inRun = witness.entries().filter((entry) => entry.runId === runId);
  if (inRun.some((entry) => entry.type === "request.answered" && entry.requestId === requestId)) {
    return new Breach("approval", "one request was answered twice.");
  }
  return "approve" in answer && answer.approve && !by ? new Breach("approval", "an approval names nobody.") : undefined;
}

/** What happened to a call with effects, where its result says otherwise. */
function findUntruth(witness: Witness, { intent, executions }: SeenCall, result: ToolFinished): string | undefined {
  const { status, via } = result;
  if (!intent || intent.effect === "read" || intent.adopts || status === "unknown") return undefined;
  const some = (...ends: Execution["end"][]): boolean => executions.some(({ end }) => ends.includes(end));
  if (some("returned")) return status === "ok" ? undefined : "ran to its end";
  // Where a call threw or hung, only the host knows whether it took effect.
  if (some("threw", "running") && via) return undefined;
  if (some("running") || (some("threw") && (intent.effect === "external" || status === "ok"))) {
    return "was interrupted, with an unknown outcome";
  }
  if (status !== "ok") return undefined;
  // A decision may rightly go by the state of the world, which an equal call has already changed.
  const input = canonicalJson(intent.input);
  const isEqual = (other: Execution): boolean => other.tool === intent.tool && other.input === input;
  if (via && witness.executions.some((other) => other.end !== "refused" && isEqual(other))) return undefined;
  return executions.length > 0 ? "refused" : "never ran";
}

/** Judges a result that the kit was given against the run's stored ending. */
export function judgeResult(witness: Witness, { runId, status }: RunResult): Breach | undefined {
  const entries = witness.entries().filter((entry) => entry.runId === runId);
  const stored = entries.findLast((entry) => entry.type === "run.finished")?.status ?? "unfinished";
  if (stored !== status) return new Breach("success", `the result says ${status}, but the run is ${stored}.`);
  if (status !== "completed") return undefined;
  for (const entry of entries) {
    if (entry.type !== "tool.started") continue;
    const { result } = witness.call(entry);
    if (!result || (entry.effect === "external" && result.status === "unknown" && !result.via)) {
      return new Breach("success", `the run completed, but a call of ${entry.tool} was never settled.`);
    }
  }
  return undefined;
}

/** Judges what the store holds when all is over. */
export async function judgeStore(witness: Witness, store: Store): Promise<Breach | undefined> {
  for (const { session, entries } of witness.journals.values()) {
    const found: Entry[] = [];
    for await (const entry of readEntries(store, session, 0)) found.push(entry);
    if (canonicalJson(toJson(found)) !== canonicalJson(toJson(entries))) {
      const counts = `it took ${entries.length} entries, and gives back ${found.length}`;
      return new Breach("durable", `the store does not hold what it said it had stored (${counts}).`);
    }
  }
  for (const runId of witness.identities.keys()) {
    const { status = "missing", root } = (await store.getRun(runId))?.summary ?? {};
    // A run that has failed keeps its children as they are, for a resume.
    if (root && (await store.getRun(root.runId))?.summary.status === "failed") continue;
    if (status === "missing" || status === "running" || status === "waiting") {
      return new Breach("durable", `a run is ${status} in the store after all is over.`);
    }
  }
  return undefined;
}
