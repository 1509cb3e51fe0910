import { type Branch, endTurn } from "../core/conversation.js";
import type { Entry, MessageSent, RunStarted } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { apply } from "../core/fold.js";
import { type Message, runtimeMessage } from "../core/messages.js";
import { readEntries } from "../core/paging.js";
import { type DroppedCall, GUARDED_RUNS, type PastEffect } from "../core/past-effects.js";
import { emptySession, type RunState, type SessionState } from "../core/state.js";
import type { SessionKey, Store } from "../core/store.js";
import { abandonedEntries } from "../tools/abandon.js";
import { describeEffects, EffectReader } from "../tools/effects.js";

const LEFT_OUT =
  "[runtime] Later turns of this conversation have been taken back, but these calls of theirs were made, and still hold. " +
  "Do not repeat them. Take them into account, and tell the user where they differ from what is asked now:";

/** A session as it stood at one of its runs, and what has come since. */
interface Past {
  readonly state: SessionState;
  readonly run: RunState;
  readonly started: RunStarted;
  /** What the user added to that run from a chat. */
  readonly added: readonly (MessageSent & { readonly seq: number })[];
  /** What that run did, and what the runs after it did. */
  readonly own: readonly PastEffect[];
  readonly later: readonly PastEffect[];
  /** What has become known since of calls that `state` holds. */
  readonly news: readonly Message[];
}

/** Reads the journal once. `until`: whether the state is that at the run's start, or at its end. */
async function readPast(store: Store, session: SessionKey, runId: string, until: "start" | "end"): Promise<Past> {
  const { summary, firstSeq = 0 } = (await store.getRun(runId)) ?? {};
  const checkpoint = await store.lastCheckpoint(session);
  const state = emptySession();
  const readers = new Map<string, EffectReader>();
  const [added, news]: [Past["added"][number][], Message[]] = [[], []];
  let started: RunStarted | undefined;
  const isOwn = summary?.tenant === session.tenant && summary.sessionId === session.sessionId;
  const from = checkpoint > 0 && checkpoint < firstSeq ? checkpoint - 1 : 0;
  for await (const entry of isOwn ? readEntries(store, session, from) : []) {
    if (entry.type === "run.started" && (started || entry.runId === runId))
      readers.set(entry.runId, new EffectReader());
    readers.get(entry.runId)?.read(entry);
    const isOfRun = entry.runId === runId;
    const isKept = !readers.has(entry.runId) || (isOfRun && until === "end");
    if (!started || (until === "end" && readers.size === 1)) apply(state, entry);
    else if (entry.type === "tool.late" && entry.note && isKept) news.push(runtimeMessage(entry.note));
    if (isOfRun && entry.type === "run.started") started = entry;
    if (isOfRun) added.push(...addedIn(entry));
  }
  if (!started || !state.run)
    throw new TSManusError(
      "not_found",
      `Session "${session.sessionId}" has no run with the id ${JSON.stringify(runId)}.`,
    );
  const effects: PastEffect[][] = [];
  for (const reader of readers.values()) effects.push(await reader.effects(store));
  const [own = [], ...later] = effects;
  return { state, run: state.run, started, added, own: started.branch?.effects ?? own, later: later.flat(), news };
}

function addedIn(entry: Entry): Past["added"] {
  if (entry.type === "message.sent") {
    const { type, input, by, messageId, seq } = entry;
    return [{ type, input, by, messageId, seq }];
  }
  if (entry.type !== "request.answered" || !entry.messageId || !("text" in entry.answer)) return [];
  const { answer, by = "", messageId, seq } = entry;
  return [{ type: "message.sent", input: answer.text, by, messageId, seq }];
}

/** What the model is told of all that it does not see, and the calls that are not made again. */
function leavingOut(
  { run, news }: Past,
  effects: readonly PastEffect[],
  runsLeft: number,
): { notes: Message[]; dropped: DroppedCall[] } {
  const told = describeEffects(effects);
  const external = effects.filter(({ effect }) => effect === "external").map((each) => ({ ...each, runsLeft }));
  const dropped = new Map([...(run.dropped ?? []), ...external].map((each) => [each.keys[0], each]));
  return {
    notes: told ? [...news, runtimeMessage(`${LEFT_OUT}\n${told}`)] : [...news],
    dropped: [...dropped.values()],
  };
}

/** What a run starts from if it takes the place of `runId`. `now` is the session's state, whose runs are all finished. */
export async function branchForEdit(
  store: Store,
  session: SessionKey,
  runId: string,
  now: SessionState,
): Promise<Pick<Past, "run" | "started" | "added"> & { readonly branch: Branch }> {
  const past = await readPast(store, session, runId, "start");
  const { state, run, started, added } = past;
  const { notes, dropped } = leavingOut(past, [...past.own, ...past.later], GUARDED_RUNS);
  const before = state.messages.slice(0, run.inputAt);
  const differsAt = before.findIndex((message, at) => JSON.stringify(message) !== JSON.stringify(now.messages[at]));
  const keep = differsAt === -1 ? before.length : differsAt;
  const { digest, digestAt = before.length } = state;
  // A fork's digest may stand after its run's input, and is then of the turn that is taken back.
  const summarised = digestAt < before.length && { digest, digestAt };
  return { run, started, added, branch: { keep, messages: [...before.slice(keep), ...notes], dropped, ...summarised } };
}

/** The conversation up to the end of a finished run, for another session. */
export async function branchForFork(
  store: Store,
  session: SessionKey,
  runId: string,
): Promise<Pick<Past, "run" | "started"> & { readonly branch: Branch & { readonly inputAt: number } }> {
  const past = await readPast(store, session, runId, "end");
  const { state, run, started, own, later } = past;
  const input = state.messages[run.inputAt] as Message;
  for (const body of abandonedEntries({ run, sessionId: session.sessionId, now: 0 }, "the run failed"))
    apply(state, { ...body, runId, at: 0, seq: 0 } as Entry);
  endTurn(state);
  // The fork's own run counts too, and takes no step.
  const { notes, dropped } = leavingOut(past, later, GUARDED_RUNS + 1);
  const at = state.messages.indexOf(input);
  // An output's id is a place in the other session's journal.
  const messages = state.messages.map((each) => (each.role === "tool" ? { ...each, outputId: undefined } : each));
  const { digest, digestAt, memory } = state;
  const inputAt = at === -1 ? messages.length : at;
  const conversation = { keep: 0, messages: [...messages, ...notes], digest, digestAt, inputAt };
  return { run, started, branch: { ...conversation, dropped, effects: [...own, ...later], memory: [...memory] } };
}
