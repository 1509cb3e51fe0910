import { addConflict, addVoided, releaseChildOf } from "./children/state.js";
import type { Entry, ModelReplied, StateWrite, ToolFinished, ToolLate } from "./entries.js";
import { TSManusError } from "./errors.js";
import { runtimeMessage } from "./messages.js";
import { countRepeat } from "./repeats.js";
import { worseOf } from "./resilience.js";
import { outputId, presentOutput } from "./sources.js";
import { type CallState, findCall, type RunState, type SessionState } from "./state.js";
import { finishStepCall } from "./steps.js";
import { takeSystem } from "./system-record.js";
import { addUsage } from "./usage.js";
import { dropWait } from "./waits.js";

const ANSWERED_TOO_EARLY =
  "[runtime] The task has not ended: you gave your answer before you had seen the results above. Read them, and go on.";
const WAS_APPROVED = "A person had approved this call, but the approval can no longer be used.";

export function takeReply(state: SessionState, run: RunState, entry: ModelReplied): void {
  const { message, step, resolved, truncated = false } = entry;
  const hasText = message.text.trim() !== "";
  run.steps = step;
  run.usage = addUsage(run.usage, entry.wasted ? addUsage(entry.usage, entry.wasted) : entry.usage);
  if (entry.degraded) run.degraded = worseOf(run.degraded, entry.degraded);
  run.noted = false;
  if (entry.estimate) calibrate(state, entry.usage.input / entry.estimate, entry.estimate);
  if (entry.offered) state.offered = [...state.offered, ...entry.offered];
  if (entry.system) takeSystem(state, entry.system);
  if (entry.citations) run.citations = true;
  state.swapped = entry.swapped;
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
    run.turn = { calls, truncated, readOnly: entry.degraded?.by === "earlier_plan", hiddenTools: entry.hiddenTools };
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

export function finishCall(state: SessionState, run: RunState, entry: Entry & ToolFinished): void {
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
  const { repeats } = entry;
  if (repeats)
    run.dropped = run.dropped?.map((each) => (each.keys.includes(repeats) ? { ...each, isMet: true } : each));
  const grant = call.approved ?? call.confirmed;
  if (grant?.requestId && !call.started && (status === "invalid" || status === "denied")) {
    addVoided(run, { requestId: grant.requestId, callId: call.id, tool: entry.tool, cause: status });
    call.result = { ...call.result, content: `${WAS_APPROVED}\n${call.result.content}` };
  }
  if (call.started?.effect === "exec" && status !== "refused" && !state.executed?.includes(entry.tool)) {
    state.executed = [...(state.executed ?? []), entry.tool];
  }
  state.hasHiddenOutput ||= entry.shown !== undefined;
  if (call.open?.kind === "outcome" && status === "unknown" && !entry.via) {
    run.unsettled = [...(run.unsettled ?? []), call.open];
  }
  call.open = undefined;
  run.crashes = 0;
  if (call.waiting) dropWait(run, call.id);
  releaseChildOf(run, entry.callId);
  if (call.started && call.started.effect !== "read") state.lastWriteAt = entry.at;
  if (entry.contradicts && call.late) noteConflict(run, call.late);
  writeMemory(state, entry.state);
  if (call.isStep) {
    finishStepCall(state, run, call, { status, output: entry.output });
    return;
  }
  run.ending ??= entry.ending && entry.via === "person" ? { ...entry.ending, isFinal: true } : entry.ending;
  if (entry.ending) call.answersRun = !entry.via && !entry.ending.gaveUp && call.started?.effect === "read";
  const calls = run.turn?.calls ?? [];
  if (calls.every((each) => each.result)) closeTurn(state, run, calls);
}

export function writeMemory({ memory }: SessionState, writes: readonly StateWrite[] = []): void {
  for (const { key, value } of writes) memory.set(key, { value, version: (memory.get(key)?.version ?? 0) + 1 });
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
  for (const { call, edit } of calls) {
    if (!edit) continue;
    const changed = `Whoever approved your call of ${call.name} first changed its input, and set ${JSON.stringify(edit)}`;
    state.messages.push(runtimeMessage(`[runtime] ${changed}. The result is for the changed input. Tell the user.`));
  }
  // The model wrote its answer before it had seen these results.
  const assumed = calls.slice(0, calls.findIndex((each) => each.answersRun) + 1);
  if (assumed.some(({ result, fromPerson, edit }) => fromPerson || edit || result?.status !== "ok")) {
    run.ending = undefined;
    state.messages.push(runtimeMessage(ANSWERED_TOO_EARLY));
  }
  countRepeat(run, calls);
  run.turn = undefined;
}

export function takeLateResult(run: RunState, entry: ToolLate): void {
  if (entry.contradicts) noteConflict(run, entry);
  if (run.unsettled) run.unsettled = run.unsettled.filter(({ callId }) => callId !== entry.callId);
  const call = findCall(run, entry.callId);
  if (!call) return;
  call.late = entry;
  showLateResult(call);
}

export function showLateResult(call: CallState): void {
  if (call.open?.kind !== "outcome" || !call.late) return;
  call.open = { ...call.open, late: { happened: call.late.status === "ok", output: call.late.output } };
}

function noteConflict(run: RunState, { callId, tool, status }: ToolLate): void {
  addConflict(run, { callId, tool, happened: status === "ok" });
}

export function endWait(run: RunState): void {
  run.answers++;
  if (run.status === "waiting") run.status = "running";
  run.blockedOn = undefined;
}

export function callOf(run: RunState, callId: string): CallState {
  const call = findCall(run, callId);
  if (call) return call;
  throw new TSManusError("store_format", `The journal of run ${run.id} is damaged: call ${callId} is out of place.`);
}
