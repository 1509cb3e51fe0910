import { type Branch, endTurn } from "../core/conversation.js";
import type { Entry, RunStarted } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { apply } from "../core/fold.js";
import { type Message, runtimeMessage } from "../core/messages.js";
import { readEntries } from "../core/paging.js";
import { emptySession, type RunState, type SessionState } from "../core/state.js";
import type { SessionKey, Store } from "../core/store.js";
import { abandonedEntries } from "../tools/abandon.js";
import { describeEffects, effectsOf } from "../tools/effects.js";

const LEFT_OUT =
  "[runtime] Later turns of this conversation have been taken back, but these calls of theirs were made, and still hold. " +
  "Do not repeat them. Take them into account, and tell the user where they differ from what is asked now:";

/** A session as it stood at one of its runs, and what has come since. */
interface Past {
  readonly state: SessionState;
  readonly run: RunState;
  readonly started: RunStarted;
  /** The runs after that one. */
  readonly later: readonly string[];
}

/** `until`: whether the state is that at the run's start, or at its end. */
async function readPast(store: Store, session: SessionKey, runId: string, until: "start" | "end"): Promise<Past> {
  const { summary, firstSeq = 0 } = (await store.getRun(runId)) ?? {};
  const checkpoint = await store.lastCheckpoint(session);
  const state = emptySession();
  const later: string[] = [];
  let started: RunStarted | undefined;
  const isOwn = summary?.tenant === session.tenant && summary.sessionId === session.sessionId;
  const from = checkpoint > 0 && checkpoint < firstSeq ? checkpoint - 1 : 0;
  for await (const entry of isOwn ? readEntries(store, session, from) : []) {
    if (started && entry.type === "run.started") later.push(entry.runId);
    if (!started || (until === "end" && later.length === 0)) apply(state, entry);
    if (entry.type === "run.started" && entry.runId === runId) started = entry;
  }
  if (started && state.run) return { state, run: state.run, started, later };
  throw new TSManusError(
    "not_found",
    `Session "${session.sessionId}" has no run with the id ${JSON.stringify(runId)}.`,
  );
}

/** Those of the runs that had effects, and what the model is told of them. */
async function leftOut(store: Store, runIds: readonly string[]): Promise<{ dropped: string[]; notes: Message[] }> {
  const effects = new Map<string, Awaited<ReturnType<typeof effectsOf>>>();
  for (const runId of runIds) effects.set(runId, await effectsOf(store, [runId]));
  const told = describeEffects([...effects.values()].flat());
  const dropped = runIds.filter((runId) => effects.get(runId)?.length);
  return { dropped, notes: told ? [runtimeMessage(`${LEFT_OUT}\n${told}`)] : [] };
}

function branchOf({ state, run }: Past, messages: readonly Message[], dropped: readonly string[]): Branch {
  const { digest, digestAt } = state;
  const all = [...(run.dropped ?? []), ...dropped];
  return { keep: 0, messages, digest, digestAt, ...(all.length > 0 && { dropped: [...new Set(all)] }) };
}

/** What a run starts from if it takes the place of `runId`. `now` is the session's state, whose runs are all finished. */
export async function branchForEdit(
  store: Store,
  session: SessionKey,
  runId: string,
  now: SessionState,
): Promise<{ readonly branch: Branch; readonly replaced: RunState } & Pick<RunStarted, "history">> {
  const past = await readPast(store, session, runId, "start");
  const { state, run, started, later } = past;
  const { dropped, notes } = await leftOut(store, [run.forkOf ?? runId, ...later]);
  const before = state.messages.slice(0, run.inputAt);
  const isShared = (message: Message, at: number): boolean =>
    JSON.stringify(message) === JSON.stringify(now.messages[at]);
  const differsAt = before.findIndex((message, at) => !isShared(message, at));
  const keep = differsAt === -1 ? before.length : differsAt;
  const branch = { ...branchOf(past, [...before.slice(keep), ...notes], dropped), keep };
  // A fork's digest may stand after its run's input, and is then of the turn that is taken back.
  const hasDigest = (branch.digestAt ?? before.length) < before.length;
  return {
    branch: hasDigest ? branch : { ...branch, digest: undefined, digestAt: undefined },
    replaced: run,
    history: started.history,
  };
}

/** The conversation up to the end of a finished run, for another session. */
export async function branchForFork(
  store: Store,
  session: SessionKey,
  runId: string,
): Promise<Pick<Past, "run" | "started"> & { readonly branch: Branch & { readonly inputAt: number } }> {
  const past = await readPast(store, session, runId, "end");
  const { state, run, started, later } = past;
  const input = state.messages[run.inputAt] as Message;
  for (const body of abandonedEntries({ run, sessionId: session.sessionId, now: 0 }, "the run failed"))
    apply(state, { ...body, runId, at: 0, seq: 0 } as Entry);
  endTurn(state);
  const { dropped, notes } = await leftOut(store, later);
  const at = state.messages.indexOf(input);
  // An output's id is a place in the other session's journal.
  const messages = state.messages.map((each) => (each.role === "tool" ? { ...each, outputId: undefined } : each));
  const branch = branchOf(past, [...messages, ...notes], dropped);
  return { run, started, branch: { ...branch, inputAt: at === -1 ? messages.length : at, memory: [...state.memory] } };
}
