import type { ToolStarted } from "../../core/entries.js";
import { textOf } from "../../core/messages.js";
import { readEntries } from "../../core/paging.js";
import type { Outage, RuleReply } from "../../core/resilience.js";
import type { Store, StoredRun } from "../../core/store.js";
import type { AgentRun } from "../feature.js";
import { carryOver, likeness } from "./similar-requests.js";

const RUNS_CONSIDERED = 500;
const JOURNALS_READ = 10;
const MAX_INPUT_CHARS = 200;
const LEAST_ROUGH_LIKENESS = 0.4;

/**
 * At a run's first step, the calls of the most similar earlier run; at its second, their results as the answer.
 * Nothing of the earlier run is carried over but the names of its tools and constants of their schemas.
 */
export async function followEarlierPlan(
  context: AgentRun,
  { step, input, results }: Outage,
): Promise<RuleReply | undefined> {
  const { store, info, run, calls } = context;
  if (step === 2 && run.degraded?.by === "earlier_plan") {
    const isWhole = results.length > 0 && results.every(({ isError }) => !isError);
    return isWhole ? { text: results.map(({ output }) => output).join("\n\n") } : undefined;
  }
  if (step !== 1 || input.length > MAX_INPUT_CHARS) return undefined;
  const recent = await store.listRuns({
    tenant: info.tenant,
    status: "completed",
    rootsOnly: true,
    limit: RUNS_CONSIDERED,
  });
  const candidates = recent
    .filter(({ summary }) => summary.agent === info.agent && !summary.degraded && summary.steps > 1)
    .map((record) => ({ record, score: likeness(record.summary.title, input) }))
    .filter(({ score }) => score >= LEAST_ROUGH_LIKENESS)
    .sort((a, b) => b.score - a.score);
  for (const { record } of candidates.slice(0, JOURNALS_READ)) {
    const { request, made } = await recordedCalls(store, record);
    const schemas = made.map(({ tool }) => calls.toolbox.get(tool)?.schema.parameters);
    if (made.length === 0 || request.length > MAX_INPUT_CHARS || schemas.includes(undefined)) continue;
    const inputs = carryOver(
      request,
      input,
      made.map((call) => call.input),
      JSON.stringify(schemas),
    );
    if (inputs) return { calls: made.map(({ tool }, index) => ({ name: tool, input: inputs[index] })) };
  }
  return undefined;
}

/** None if the run did more than read, since its reads alone would pass for the whole job. */
async function recordedCalls(
  store: Store,
  { summary, firstSeq, lastSeq }: StoredRun,
): Promise<{ request: string; made: ToolStarted[] }> {
  const started = new Map<string, ToolStarted>();
  const made: ToolStarted[] = [];
  let request = "";
  for await (const entry of readEntries(store, summary, firstSeq - 1, lastSeq)) {
    if (entry.runId !== summary.runId) continue;
    if (entry.type === "run.started") request = textOf(entry.input);
    const isMoreThanReads =
      entry.type === "request.opened" || entry.type === "child.started" || entry.type === "message.sent";
    if (isMoreThanReads || (entry.type === "tool.started" && entry.effect !== "read")) return { request, made: [] };
    if (entry.type === "tool.started") started.set(entry.callId, entry);
    const call =
      entry.type === "tool.finished" && entry.status === "ok" && !entry.ending ? started.get(entry.callId) : undefined;
    if (call) made.push(call);
  }
  return { request, made };
}
