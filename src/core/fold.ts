import { restore } from "./checkpoint.js";
import type {
  Entry,
  ModelReplied,
  RequestAnswered,
  RunResumed,
  RunStarted,
  ToolFinished,
  ToolLate,
} from "./entries.js";
import { TSManusError } from "./errors.js";
import {
  addConflict,
  applyChildEntry,
  failsTree,
  HAND_IN,
  holdAnswer,
  releaseChildOf,
  SEED,
} from "./family/children.js";
import { applyTeamEntry, renewTries } from "./family/plan.js";
import { imagesOf } from "./images.js";
import { runtimeMessage, textOf } from "./messages.js";
import { countRepeat, forgetRepeats } from "./repeats.js";
import { outputId, presentOutput } from "./sources.js";
import { type CallState, emptySession, findCall, oversizedInputAt, type RunState, type SessionState } from "./state.js";
import { head } from "./text.js";
import { ownTraceparent } from "./trace.js";
import { addUsage, NO_USAGE } from "./usage.js";

const TITLE_CHARS = 200;
const ANSWERED_TOO_EARLY =
  "[runtime] The task has not ended: you gave your answer before you had seen the results above. Read them, and go on.";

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
      resumeRun(run, entry);
      break;
    case "run.released":
      run.owner = undefined;
      break;
    case "run.waiting":
      run.status = "waiting";
      run.owner = undefined;
      run.blockedOn = entry.blockedOn;
      break;
    case "run.finished":
      run.status = entry.status;
      run.owner = run.blockedOn = undefined;
      run.usage = entry.usage;
      run.finished = entry;
      // A team has no replies of its own, and its session's next run must know what it answered.
      if (run.plan && entry.status === "completed")
        state.messages.push({ role: "assistant", text: entry.text, calls: [] });
      break;
    case "run.noted":
      state.messages.push(runtimeMessage(entry.text));
      run.noted = true;
      run.needsNudge = false;
      run.wasCorrected ||= entry.rejectsAnswer === true;
      run.ending = undefined;
      break;
    case "memory.recalled":
      if (entry.text) state.messages.push({ ...runtimeMessage(entry.text), recalled: true });
      run.memories = undefined;
      break;
    case "model.replied":
      takeReply(state, run, entry);
      break;
    case "tool.started":
      callOf(run, entry.callId).started = entry;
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
      break;
    case "request.opened": {
      const call = callOf(run, entry.request.callId);
      call.open = entry.request;
      call.asked++;
      showLateResult(call);
      break;
    }
    case "request.answered":
      takeAnswer(run, entry);
      break;
    case "message.sent":
      state.inbox.push({ role: "user", content: entry.input });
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
      break;
    case "plan.made":
    case "task.moved":
    case "task.completed":
    case "review.result":
      applyTeamEntry(run, entry);
      break;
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
  dropOversizedInput(state);
  deliverInbox(state);
  state.messages.push({ role: "user", content: entry.input });
  if (imagesOf({ role: "user", content: entry.input }).length > 0) state.hasImages = true;
  if (entry.parent) {
    state.memory.set(SEED, { value: entry.parent.seed, version: 1 });
    state.memory.delete(HAND_IN);
  }
  state.run = {
    id: entry.runId,
    agent: entry.agent,
    identity: entry.identity,
    context: entry.context ?? {},
    traceparent: entry.traceparent ?? ownTraceparent(entry.runId),
    title: head(textOf(entry.input), TITLE_CHARS),
    firstSeq: entry.seq,
    startedAt: entry.at,
    citations: entry.citations ?? false,
    inputAt: state.messages.length - 1,
    memories: entry.memories,
    wasCorrected: false,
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
    follows: state.run?.status === "completed" ? undefined : state.run?.id,
    children: [],
  };
}

/** An input that the provider refused for its size would make every later prompt of the session too long. */
function dropOversizedInput(state: SessionState): void {
  const at = oversizedInputAt(state);
  if (at === undefined) return;
  // With the session's first request goes all that followed from it, so that the next input becomes the first.
  state.messages = at === 0 ? [] : state.messages.toSpliced(at, 1);
  if (at === 0) state.digestAt = undefined;
  else if (state.digestAt !== undefined && state.digestAt > at) state.digestAt--;
}

function resumeRun(run: RunState, entry: RunResumed): void {
  if (run.owner) run.crashes++;
  if (run.status === "failed") {
    forgetRepeats(run);
    run.crashes = 0;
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
}

function takeReply(state: SessionState, run: RunState, entry: ModelReplied): void {
  const { message, step, resolved, truncated = false } = entry;
  const hasText = message.text.trim() !== "";
  run.steps = step;
  run.usage = addUsage(run.usage, entry.usage);
  run.noted = false;
  if (entry.estimate) calibrate(state, entry.usage.input / entry.estimate, entry.estimate);
  if (entry.offered) state.offered = [...state.offered, ...entry.offered];
  run.crashes = 0;
  if (hasText) run.text = message.text;
  // Providers refuse an assistant message with nothing in it.
  if (hasText || message.calls.length > 0) state.messages.push(message);
  if (message.calls.length > 0) {
    const calls = message.calls.map((call, index) => ({
      id: `${step}.${index + 1}`,
      call,
      tool: resolved ? (resolved[index] ?? null) : call.name,
      asked: 0,
    }));
    run.turn = { calls, truncated };
  } else if (hasText || truncated) {
    run.ending = { text: message.text, cut: truncated };
  } else {
    countRepeat(run, []);
    run.needsNudge = true;
  }
}

/** A count far from ours is not a count of the whole prompt: some servers leave out what they had cached or cut. */
function calibrate(state: SessionState, ratio: number, estimate: number): void {
  if (ratio >= 0.5 && ratio <= 8) state.calibration = { ratio, estimate };
}

function finishCall(state: SessionState, run: RunState, entry: Entry & ToolFinished): void {
  const call = callOf(run, entry.callId);
  const { status, hash, images, polling = false } = entry;
  call.result = {
    status,
    content: presentOutput(entry, run.citations),
    images,
    hash,
    polling,
    outputId: outputId(entry),
  };
  if (images) state.hasImages = true;
  state.hasHiddenOutput ||= entry.shown !== undefined;
  call.open = undefined;
  run.crashes = 0;
  run.ending ??= entry.ending;
  if (entry.ending) call.answersRun = !entry.ending.gaveUp && call.started?.effect === "read";
  releaseChildOf(run, entry.callId);
  if (call.started && call.started.effect !== "read") state.lastWriteAt = entry.at;
  if (entry.contradicts && call.late) noteConflict(run, call.late);
  for (const { key, value } of entry.state ?? []) {
    state.memory.set(key, { value, version: (state.memory.get(key)?.version ?? 0) + 1 });
  }
  const calls = run.turn?.calls ?? [];
  if (calls.every((each) => each.result)) closeTurn(state, run, calls);
}

/** Results join the history together and in call order, whatever order they were stored in. */
function closeTurn(state: SessionState, run: RunState, calls: readonly CallState[]): void {
  for (const { call, result, fromPerson } of calls) {
    const { status, content = "", images, outputId } = result ?? {};
    state.messages.push({
      role: "tool",
      callId: call.id,
      name: call.name,
      content,
      ...(images && { images }),
      isError: status !== "ok",
      outputId,
      ...(fromPerson && { fromPerson }),
    });
  }
  // The model wrote its answer before it had seen these results.
  const assumed = calls.slice(0, calls.findIndex((each) => each.answersRun) + 1);
  if (assumed.some(({ result, fromPerson }) => fromPerson || result?.status !== "ok")) {
    run.ending = undefined;
    state.messages.push(runtimeMessage(ANSWERED_TOO_EARLY));
  }
  countRepeat(run, calls);
  run.turn = undefined;
}

function takeLateResult(run: RunState, entry: ToolLate): void {
  if (entry.contradicts) noteConflict(run, entry);
  const call = findCall(run, entry.callId);
  if (!call) return;
  call.late = entry;
  showLateResult(call);
}

function showLateResult(call: CallState): void {
  if (call.open?.kind !== "outcome" || !call.late) return;
  call.open = { ...call.open, late: { happened: call.late.status === "ok", output: call.late.output } };
}

function noteConflict(run: RunState, { callId, tool, status }: ToolLate): void {
  addConflict(run, { callId, tool, happened: status === "ok" });
}

function takeAnswer(run: RunState, answered: RequestAnswered): void {
  const { requestId, answer, by } = answered;
  const call = run.turn?.calls.find((each) => each.open?.id === requestId);
  if (call?.open) {
    if ("approve" in answer && answer.approve) call.approved = { input: call.open.input };
    if ("text" in answer || ("approve" in answer && !answer.approve && answer.reason && by)) call.fromPerson = true;
    call.open = undefined;
  }
  if (call || holdAnswer(run, answered)) endWait(run);
}

function endWait(run: RunState): void {
  run.answers++;
  if (run.status === "waiting") run.status = "running";
  run.blockedOn = undefined;
}

function deliverInbox(state: SessionState): void {
  state.messages.push(...state.inbox);
  state.inbox = [];
}

function callOf(run: RunState, callId: string): CallState {
  const call = findCall(run, callId);
  if (call) return call;
  throw new TSManusError("store_format", `The journal of run ${run.id} is damaged: call ${callId} is out of place.`);
}
