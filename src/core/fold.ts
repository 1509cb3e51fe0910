import { restore } from "./checkpoint.js";
import { applyTeamEntry, renewTries } from "./children/plan.js";
import { applyChildEntry, CHILD_RESULT, failsTree, SEED } from "./children/state.js";
import { beginTurn, deliverInbox } from "./conversation.js";
import type { Briefing, Entry, RunResumed, RunStarted, RunTransferred } from "./entries.js";
import { noteSaid, takeAnswer, takeRequest } from "./fold-requests.js";
import { callOf, endWait, finishCall, takeLateResult, takeReply, writeMemory } from "./fold-turn.js";
import { type Input, runtimeMessage, textOf, type UserMessage } from "./messages.js";
import { stillDropped } from "./past-effects.js";
import { forgetRepeats } from "./repeats.js";
import { MAX_MESSAGE_CHARS } from "./requests.js";
import { emptySession, findCall, type RunState, type SessionState } from "./state.js";
import { finishAgentStep, finishStep, retrySteps, startStep } from "./steps.js";
import { clip, head } from "./text.js";
import { ownTraceparent } from "./trace.js";
import { NO_USAGE } from "./usage.js";
import { addWait } from "./waits.js";
import { type Withheld, withhold } from "./withholding.js";

const TITLE_CHARS = 200;

/** The state depends on the entries alone: no clock, no settings, no code of the host's. */
export function fold(entries: Iterable<Entry>): SessionState {
  const state = emptySession();
  for (const entry of entries) apply(state, entry);
  return state;
}

/** One step of the fold. It updates `state` in place, so that a step costs the same in a long session as in a short one. */
export function apply(state: SessionState, entry: Entry): void {
  if (entry.type === "run.started") startRun(state, entry);
  if (entry.type === "context.compacted" && entry.checkpoint) restore(state, entry.checkpoint);
  if (entry.type === "tool.late" && entry.note) state.inbox.push(runtimeMessage(entry.note));
  const { run } = state;
  if (run?.id !== entry.runId) return;
  run.updatedAt = entry.at;
  switch (entry.type) {
    case "run.resumed":
      if (run.finished?.retries) retrySteps(state, run.finished.retries);
      resumeRun(run, entry);
      break;
    case "run.woken":
      endWait(run);
      break;
    case "run.released":
      run.owner = undefined;
      run.workedMs = entry.workedMs;
      break;
    case "run.waiting":
      run.status = "waiting";
      run.owner = undefined;
      run.blockedOn = entry.blockedOn;
      run.paused = entry.paused;
      run.needs = entry.needs;
      run.workedMs = entry.workedMs;
      break;
    case "run.finished":
      run.status = entry.status;
      run.owner = run.blockedOn = undefined;
      run.usage = entry.usage;
      run.finished = entry;
      // A team or a workflow has no replies of its own, and its session's next run must know what it answered.
      if ((run.plan || (state.flow && entry.text)) && entry.status === "completed")
        state.messages.push({ role: "assistant", text: entry.text, calls: [] });
      break;
    case "run.transferred":
      transfer(state, run, entry);
      break;
    case "run.noted":
      state.messages.push(runtimeMessage(entry.text));
      run.noted = true;
      run.needsNudge = false;
      run.wasCorrected ||= entry.rejects === "citations";
      if (entry.rejects && entry.rejects !== "citations") run.rejections++;
      run.ending = undefined;
      break;
    case "context.briefed":
      addBriefing(state, run, entry);
      break;
    case "memory.recalled":
      if (entry.text) state.messages.push({ ...runtimeMessage(entry.text), recalled: true });
      run.memories = undefined;
      break;
    case "model.replied":
      if (entry.withheld) leaveOutRefused(state, run, entry.withheld);
      takeReply(state, run, entry);
      break;
    case "step.started":
      startStep(state, run, entry);
      break;
    case "step.finished":
      finishStep(state, run, entry);
      break;
    case "tool.waiting":
      callOf(run, entry.callId).waiting = entry;
      addWait(run, entry, entry.at);
      writeMemory(state, entry.state);
      run.crashes = 0;
      break;
    case "tool.started":
      callOf(run, entry.callId).started = entry;
      delete callOf(run, entry.callId).paused;
      if (entry.effect !== "read") {
        state.writes++;
        state.lastWriteAt = entry.at;
      }
      break;
    case "tool.finished":
      finishCall(state, run, entry);
      break;
    case "tool.late":
      takeLateResult(run, entry);
      if (entry.afterOutage) withdrawOutcome(run, entry.callId);
      break;
    case "request.opened":
      takeRequest(run, entry);
      break;
    case "request.answered":
      takeAnswer(run, entry);
      break;
    case "message.sent":
      state.inbox.push({ role: "user", content: entry.input });
      noteSaid(run, textOf(entry.input));
      break;
    case "message.delivered":
      deliverInbox(state);
      forgetRepeats(run);
      run.ending = undefined;
      run.needsNudge = false;
      break;
    case "child.started":
    case "child.advanced":
    case "child.finished":
    case "child.woken":
      applyChildEntry(run, entry, state.messages.length);
      if (entry.type === "child.woken") endWait(run);
      if (entry.type === "child.finished") finishAgentStep(state, run, entry.childRunId);
      break;
    case "plan.made":
    case "task.moved":
    case "task.completed":
    case "review.result":
      applyTeamEntry(run, entry);
      break;
    case "run.started":
    case "context.compacted":
    case "task.assigned":
    case "review.requested":
    case "session.erasing":
    case "decision.kept":
      break;
    default:
      entry satisfies never;
  }
}

/** The run as it would be after `entries`. `state` stays as it is. */
export function previewRun(state: SessionState, entries: readonly Entry[]): RunState | undefined {
  const { run } = state;
  const turn = run?.turn && { ...run.turn, calls: run.turn.calls.map((call) => ({ ...call })) };
  const scratch: SessionState = { ...emptySession(), run: run && { ...run, turn } };
  for (const entry of entries) apply(scratch, entry);
  return scratch.run;
}

function startRun(state: SessionState, entry: Entry & RunStarted): void {
  state.user ??= entry.identity.user;
  if (state.flow) state.flow = undefined;
  const inputAt = beginTurn(state, entry);
  const text = textOf(entry.input);
  const { via, replaces, forkOf, messageId } = entry;
  const dropped = entry.branch?.dropped ?? (state.run?.dropped && stillDropped(state.run.dropped));
  if (entry.parent) {
    state.memory.set(SEED, { value: entry.parent.seed, version: 1 });
    state.memory.delete(CHILD_RESULT);
  }
  state.run = {
    id: entry.runId,
    agent: entry.agent,
    identity: entry.identity,
    context: entry.context ?? {},
    traceparent: entry.traceparent ?? ownTraceparent(entry.runId),
    title: head(text, TITLE_CHARS),
    said: entry.parent ? [] : [clip(text, MAX_MESSAGE_CHARS)],
    firstSeq: entry.seq,
    startedAt: entry.at,
    citations: entry.citations ?? false,
    inputAt,
    memories: entry.memories,
    wasCorrected: false,
    rejections: 0,
    isSummarised: false,
    updatedAt: entry.at,
    limits: entry.limits ?? {},
    status: "running",
    owner: entry.owner,
    steps: 0,
    usage: NO_USAGE,
    text: "",
    needsNudge: false,
    noted: false,
    repeats: 0,
    answers: 0,
    crashes: 0,
    conflicts: [],
    parent: entry.parent,
    hasFolders: entry.hasFolders,
    allowance: entry.allowance,
    follows: entry.branch || state.run?.status === "completed" ? undefined : state.run?.id,
    children: [],
    ...(via && { via }),
    ...(replaces && { replaces }),
    ...(forkOf && { forkOf }),
    ...(messageId && { messageId }),
    ...(dropped?.length && { dropped }),
  };
}

/** It joins the input's message, which compaction keeps whole. */
function addBriefing(state: SessionState, { inputAt }: RunState, { text, images = [] }: Briefing): void {
  const input = state.messages[inputAt] as UserMessage;
  const own = textOf(input.content);
  const parts: Input = typeof input.content === "string" ? [{ type: "text", text: own }] : input.content;
  const isText = typeof input.content === "string" && images.length === 0;
  const content: Input = isText ? `${own}\n\n${text}` : [...parts, { type: "text", text }, ...images];
  state.messages[inputAt] = { ...input, content, briefedAt: own.length };
  if (images.length > 0) state.hasImages = true;
}

function leaveOutRefused(state: SessionState, run: RunState, parts: readonly Withheld[]): void {
  state.messages = withhold(state.messages, run.inputAt, parts);
  state.calibration = { ...state.calibration, estimate: 0 };
  // The next compaction would write the digest into the prompt again.
  if (state.digest && parts.includes("output")) state.digest = { summary: "", identifiers: [], userWords: [] };
}

function transfer(state: SessionState, run: RunState, { from, to, citations, remembers }: RunTransferred): void {
  const via = run.via ?? from;
  run.agent = to;
  run.via = via === to ? undefined : via;
  run.transfers = (run.transfers ?? 0) + 1;
  run.citations ||= citations === true;
  if (remembers) run.memories = [];
  state.calibration = { ...state.calibration, estimate: 0 };
  state.swapped = undefined;
}

function resumeRun(run: RunState, entry: RunResumed): void {
  if (run.owner) run.crashes++;
  if (run.status === "failed") {
    forgetRepeats(run);
    run.crashes = run.rejections = 0;
    if (!failsTree(run.finished?.reason)) renewTries(run);
    if (run.ending?.cut || run.ending?.gaveUp) {
      run.ending = undefined;
      run.needsNudge = true;
    }
  }
  run.status = "running";
  run.owner = entry.owner;
  run.blockedOn = run.finished = undefined;
  run.limits = { ...run.limits, ...entry.limits };
  run.allowance = entry.allowance ?? run.allowance;
}

/** Nobody needs to be asked about a call whose result has come. */
function withdrawOutcome(run: RunState, callId: string): void {
  const call = findCall(run, callId);
  if (call?.open?.kind !== "outcome") return;
  call.open = undefined;
  endWait(run);
}
