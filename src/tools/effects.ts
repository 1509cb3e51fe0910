import type { ToolOutcome } from "../core/extension.js";
import { canonicalJson, type Json } from "../core/json.js";
import { readEntries } from "../core/paging.js";
import { type CallState, inheritedRuns, type RunState } from "../core/state.js";
import type { Store } from "../core/store.js";
import { clip } from "../core/text.js";
import type { Effect } from "../core/tool.js";
import type { CallHost } from "./host.js";
import { unknownOutcome } from "./results.js";

const MAX_TOLD_CHARS = 300;
/** Of the calls that are not `external`, only the latest are told. */
const MAX_LOCAL_TOLD = 20;
const MAX_TOLD = 100;

/** A call that changed something, or may have. */
export interface PastEffect {
  readonly tool: string;
  readonly input: Json;
  readonly effect: Effect;
  /** Absent where the outcome is not known. */
  readonly output?: string;
}

/** What these runs and their descendants did, by their journals. */
export async function effectsOf(store: Store, runIds: readonly string[]): Promise<PastEffect[]> {
  const effects: PastEffect[] = [];
  for (const runId of runIds) {
    const record = await store.getRun(runId);
    if (!record) continue;
    const calls = new Map<string, PastEffect>();
    const children: string[] = [];
    for await (const entry of readEntries(store, record.summary, record.firstSeq)) {
      if (entry.runId !== runId) continue;
      if (entry.type === "tool.started" && entry.effect !== "read") {
        calls.set(entry.callId, { tool: entry.tool, input: entry.input, effect: entry.effect });
      } else if (entry.type === "child.started") {
        children.push(entry.childRunId);
        calls.delete(entry.callId ?? "");
      } else if (entry.type === "tool.finished" || entry.type === "tool.late") {
        const call = calls.get(entry.callId);
        if (call) calls.set(entry.callId, { ...call, ...outcomeOf(entry.status, entry.output) });
      }
    }
    effects.push(...[...calls.values()].filter((call) => !("isVoid" in call && call.isVoid)));
    effects.push(...(await effectsOf(store, children)));
  }
  return effects;
}

/** A refused call stays in the list until the end, since a late result may yet say that it happened. */
function outcomeOf(status: string, output: string): { output?: string; isVoid: boolean } {
  return { output: status === "ok" ? output : undefined, isVoid: status === "refused" };
}

/** For a model to read. Empty if there are none. */
export function describeEffects(effects: readonly PastEffect[]): string {
  const local = effects.filter(({ effect }) => effect !== "external").slice(-MAX_LOCAL_TOLD);
  const told = effects.filter((each) => each.effect === "external" || local.includes(each)).slice(-MAX_TOLD);
  const lines = told.map(({ tool, input, output }) => {
    const outcome = output === undefined ? "outcome unknown" : `done: ${JSON.stringify(clip(output, MAX_TOLD_CHARS))}`;
    return `- ${tool} ${clip(JSON.stringify(input), MAX_TOLD_CHARS)} → ${outcome}`;
  });
  if (effects.length > told.length) lines.unshift(`- (${effects.length - told.length} earlier calls are not listed)`);
  return lines.join("\n");
}

export function mayRepeatEarlier({ run }: CallHost, call: CallState, effect: Effect): boolean {
  return effect === "external" && !call.started && inheritedRuns(run).length > 0;
}

/** The runs that a run inherits from have ended, so their journals are read once. */
const inherited = new WeakMap<RunState, Promise<PastEffect[]>>();

/** What an `external` call comes to if an earlier attempt at the same work has already made it. */
export async function earlierOutcome(
  { run, store }: CallHost,
  { tool, isStep }: CallState,
  inputText: string,
): Promise<ToolOutcome | undefined> {
  if (!inherited.has(run)) inherited.set(run, effectsOf(store, inheritedRuns(run)));
  const input = canonicalJson(JSON.parse(inputText) as Json);
  const same =
    (await inherited.get(run))?.filter((each) => each.tool === tool && canonicalJson(each.input) === input) ?? [];
  if (same.length === 0) return undefined;
  const output = same.findLast((each) => each.output !== undefined)?.output;
  if (output === undefined)
    return unknownOutcome("an earlier attempt started this same call, so it was not made again");
  if (isStep) return { status: "ok", output };
  return {
    status: "ok",
    output: `An earlier attempt made this same call, so it was not made again. Its result: ${output}`,
  };
}
