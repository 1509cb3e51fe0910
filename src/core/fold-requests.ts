import { addVoided, holdAnswer } from "./children/state.js";
import type { RequestAnswered, RequestOpened } from "./entries.js";
import { callOf, endWait, showLateResult } from "./fold-turn.js";
import { changedFields } from "./json.js";
import { type ApprovalAnswer, isConfirmation, isForUser, MAX_MESSAGE_CHARS, type Request } from "./requests.js";
import { type CallState, openRequests, type RunState, saidIn } from "./state.js";
import { clip } from "./text.js";
import { dropTimeout } from "./waits.js";

const MAX_MESSAGES = 20;

export function takeRequest(run: RunState, { request, continuation, mayHaveActed }: RequestOpened): void {
  const call = callOf(run, request.callId);
  const requestId = request.kind === "approval" && call[grantOf(request)]?.requestId;
  // A confirmation is rightly asked for again once an approver has changed the input.
  if (requestId && !call.edit) addVoided(run, { requestId, callId: call.id, tool: request.tool, cause: "asked_again" });
  call.open = request;
  call.asked++;
  if (continuation !== undefined) [call.paused, call.continuation] = [true, { state: continuation }];
  if (mayHaveActed) call.mayHaveActed = true;
  if (request.kind === "outcome") delete call.paused;
  if (request.summary) call.summary = request.summary;
  if (call.waiting) dropTimeout(run, call.id);
  showLateResult(call);
}

export function takeAnswer(run: RunState, answered: RequestAnswered): void {
  const { requestId, answer, by } = answered;
  const request = "text" in answer && openRequests(run).find(({ id }) => id === requestId);
  if (request && isForUser(request) && !run.parent) noteSaid(run, answer.text);
  const call = run.turn?.calls.find((each) => each.open?.id === requestId);
  if (call?.open) {
    if ("approve" in answer) takeVerdict(call, call.open, answer);
    if ("text" in answer && call.continuation) call.continuation = { ...call.continuation, answer: answer.text };
    else if ("text" in answer || ("approve" in answer && !answer.approve && answer.reason && by))
      call.fromPerson = true;
    call.open = undefined;
  }
  if (call || holdAnswer(run, answered)) endWait(run);
}

/** The first message says what the run is for, so it always stays. */
export function noteSaid(run: RunState, text: string): void {
  const said = [...saidIn(run), clip(text, MAX_MESSAGE_CHARS)];
  run.said = said.length > MAX_MESSAGES ? said.toSpliced(1, 1) : said;
}

function takeVerdict(call: CallState, request: Request, { approve, input }: ApprovalAnswer): void {
  if (!approve) {
    call.approved = call.confirmed = undefined;
    return;
  }
  call[grantOf(request)] = { requestId: request.id, input: input ?? request.input };
  if (input) call.edit = { ...call.edit, ...changedFields(request.input, input) };
}

function grantOf(request: Request): "confirmed" | "approved" {
  return isConfirmation(request) ? "confirmed" : "approved";
}
