import type { Entry } from "../core/entries.js";
import type { ToolOutcome } from "../core/extension.js";
import { canonicalJson, type Json } from "../core/json.js";
import { readEntries } from "../core/paging.js";
import type { PastEffect } from "../core/past-effects.js";
import { type CallState, droppedCalls, type RunState } from "../core/state.js";
import type { Store } from "../core/store.js";
import { clip, sha256 } from "../core/text.js";
import type { Effect } from "../core/tool.js";
import type { CallHost } from "./host.js";
import { unknownOutcome } from "./results.js";

const MAX_TOLD_CHARS = 300;
/** Of the calls that are not `external`, only the latest are told. */
const MAX_LOCAL_TOLD = 20;
const MAX_TOLD = 100;

export function effectKey(tool: string | null, input: Json): string {
  return sha256(canonicalJson([tool, input]));
}

/** Collects what one run did, from its entries in order. */
export class EffectReader {
  /** A refused call stays until the end, since a late result may yet say that it happened. */
  readonly #calls = new Map<string, { readonly made: PastEffect; readonly isVoid?: boolean }>();
  readonly #asked = new Map<string, string[]>();
  readonly #children: string[] = [];

  read(entry: Entry): void {
    if (entry.type === "request.opened") {
      const { callId, tool, input } = entry.request;
      this.#asked.set(callId, [...(this.#asked.get(callId) ?? []), effectKey(tool, input)]);
    } else if (entry.type === "tool.started" && entry.effect !== "read") {
      const { callId, tool, input, effect } = entry;
      const keys = [...new Set([effectKey(tool, input), ...(this.#asked.get(callId) ?? [])])];
      this.#calls.set(callId, { made: { tool, effect, input: clip(JSON.stringify(input), MAX_TOLD_CHARS), keys } });
    } else if (entry.type === "child.started") {
      this.#children.push(entry.childRunId);
      this.#calls.delete(entry.callId ?? "");
    } else if (entry.type === "tool.finished" || entry.type === "tool.late") {
      const { callId, status, output } = entry;
      const { made } = this.#calls.get(callId) ?? {};
      if (made)
        this.#calls.set(callId, {
          made: { ...made, output: status === "ok" ? output : undefined },
          isVoid: status === "refused",
        });
    }
  }

  /** With those of the run's descendants. */
  async effects(store: Store): Promise<PastEffect[]> {
    const own = [...this.#calls.values()].flatMap(({ made, isVoid }) => (isVoid ? [] : made));
    return [...own, ...(await effectsOf(store, this.#children))];
  }
}

/** What these runs and their descendants did, by their journals. */
export async function effectsOf(store: Store, runIds: readonly string[]): Promise<PastEffect[]> {
  const effects: PastEffect[] = [];
  for (const runId of runIds) {
    const record = await store.getRun(runId);
    if (!record) continue;
    const reader = new EffectReader();
    for await (const entry of readEntries(store, record.summary, record.firstSeq))
      if (entry.runId === runId) reader.read(entry);
    effects.push(...(await reader.effects(store)));
  }
  return effects;
}

/** For a model to read. Empty if there are none. */
export function describeEffects(effects: readonly PastEffect[]): string {
  const local = effects.filter(({ effect }) => effect !== "external").slice(-MAX_LOCAL_TOLD);
  const told = effects.filter((each) => each.effect === "external" || local.includes(each)).slice(-MAX_TOLD);
  const lines = told.map(({ tool, input, output }) => {
    const outcome = output === undefined ? "outcome unknown" : `done: ${JSON.stringify(clip(output, MAX_TOLD_CHARS))}`;
    return `- ${tool} ${input} → ${outcome}`;
  });
  if (effects.length > told.length) lines.unshift(`- (${effects.length - told.length} earlier calls are not listed)`);
  return lines.join("\n");
}

export function mayRepeatEarlier({ run }: CallHost, call: CallState, effect: Effect): boolean {
  return effect === "external" && !call.started && (!!run.parent?.inherits?.length || droppedCalls(run).length > 0);
}

/** The runs that a run inherits from have ended, so their journals are read once. */
const inherited = new WeakMap<RunState, Promise<PastEffect[]>>();

/** What an `external` call comes to if an earlier attempt at the same work, or a turn that was left out, has already made it. */
export async function earlierOutcome(
  { run, store }: CallHost,
  { tool, isStep }: CallState,
  inputText: string,
): Promise<ToolOutcome | undefined> {
  if (!inherited.has(run)) inherited.set(run, effectsOf(store, run.parent?.inherits ?? []));
  const key = effectKey(tool, JSON.parse(inputText) as Json);
  const same = [...droppedCalls(run), ...((await inherited.get(run)) ?? [])].filter(({ keys }) => keys.includes(key));
  if (same.length === 0) return undefined;
  const done = same.findLast((each) => each.output !== undefined);
  if (done?.output === undefined)
    return unknownOutcome("an earlier attempt started this same call, so it was not made again");
  if (isStep) return { status: "ok", output: done.output };
  const edit = done.keys[0] === key ? "" : ` An approver had changed its input to ${done.input}.`;
  return {
    status: "ok",
    output: `An earlier attempt made this same call, so it was not made again.${edit} Its result: ${done.output}`,
  };
}
