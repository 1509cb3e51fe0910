import type { EntryBody, RequestAnswered, RequestOpened } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { changedFields, isRecord, type Json, type JsonObject, toJson } from "../core/json.js";
import { askerOf } from "../core/projection.js";
import type { Answer, ApprovalAnswer, Request } from "../core/requests.js";
import { type CallState, findCall, openRequests, type RunState } from "../core/state.js";
import type { Store } from "../core/store.js";
import { head } from "../core/text.js";
import type { Write } from "../core/write.js";
import type { CallHost } from "./host.js";
import type { CallResult } from "./plan.js";
import { finishedEntry, outputFor } from "./results.js";
import { settlementWrite } from "./settlement.js";

type RequestDetails<R = Request> = R extends Request
  ? Omit<R, "id" | "runId" | "sessionId" | "requester" | "messages" | "callId" | "tool" | "input" | "openedAt">
  : never;

const MAX_ANSWER_CHARS = 1_000_000;
const MAX_FIELD_CHARS = 100;
/** The first is required. */
export const ANSWER_FIELDS: Readonly<Record<Request["kind"], readonly string[]>> = {
  approval: ["approve", "reason", "input", "seen"],
  question: ["text"],
  outcome: ["happened", "result"],
};
const EXPIRED: CallResult = {
  status: "denied",
  output: "Not run. Denied: nobody approved it before the request expired.",
};

/** A run in its session, at a time. */
export interface Asker {
  readonly run: RunState;
  readonly sessionId: string;
  readonly now: number;
}

export function askerIn({ run, info, clock }: Pick<CallHost, "run" | "info" | "clock">): Asker {
  return { run, sessionId: info.sessionId, now: clock.now() };
}

export function newRequest(
  { run, sessionId, now }: Asker,
  call: CallState,
  input: Json,
  details: RequestDetails,
): Request {
  const { id: callId, summary } = call;
  return {
    id: `${run.id}.${callId}.${call.asked + 1}`,
    runId: run.id,
    ...askerOf(run, sessionId),
    callId,
    tool: call.tool ?? "",
    input,
    openedAt: now,
    // A summary is of the input that was asked about.
    ...(summary && !call.edit && details.kind !== "approval" && { summary }),
    ...details,
  };
}

export function openRequest(
  host: CallHost,
  call: CallState,
  input: Json,
  details: RequestDetails,
  pause?: Pick<RequestOpened, "continuation" | "mayHaveActed">,
): Promise<void> {
  return host.commit(() => {
    const request = newRequest(askerIn(host), call, input, details);
    return { entries: [{ type: "request.opened", request, ...pause }] };
  });
}

export function isExpired(request: Request, now: number): boolean {
  return request.kind === "approval" && request.expiresAt <= now;
}

/** Denies each approval that has been open for too long. */
export function expiryEntries(run: RunState, now: number): EntryBody[] {
  if (run.children.length === 0 && !run.turn?.calls.some((call) => call.open)) return [];
  return openRequests(run)
    .filter((request) => isExpired(request, now))
    .flatMap((request) => {
      const answer = { approve: false, reason: "expired" };
      const answered: EntryBody = { type: "request.answered", requestId: request.id, answer };
      return request.origin
        ? [answered]
        : [answered, finishedEntry(findCall(run, request.callId) as CallState, EXPIRED)];
    });
}

/** The answer's first field that this request does not take. Dropping it would act on something other than was meant. */
export function strayField({ kind }: Request, given: unknown): string | undefined {
  if (!isRecord(given)) return undefined;
  return Object.keys(given).find((name) => given[name] !== undefined && !ANSWER_FIELDS[kind].includes(name));
}

/** A copy of the answer. Throws unless it is exactly an answer to this kind of request. */
export function checkAnswer(request: Request, given: unknown): Answer {
  const { approve, reason, input, text, happened, result } = isRecord(given) ? given : ({} as Record<string, unknown>);
  const [shape, answer] = {
    approval: [
      "{ approve: boolean, reason?: string, input?: object }",
      typeof approve === "boolean" &&
        typeof (reason ?? "") === "string" &&
        isRecord(input ?? {}) && { approve, reason: reason || undefined, input: input ?? undefined },
    ],
    question: ["{ text: string }", typeof text === "string" && { text }],
    outcome: ["{ happened: boolean, result?: JSON }", typeof happened === "boolean" && { happened, result }],
  }[request.kind];
  if (!answer) throw new TSManusError("invalid_input", `This ${request.kind} request takes the answer ${shape}.`);
  const stray = strayField(request, given);
  if (stray !== undefined) {
    const problem = `This ${request.kind} request takes no field ${JSON.stringify(head(stray, MAX_FIELD_CHARS))}`;
    throw new TSManusError("invalid_input", `${problem}, only ${shape}. It is still open, and nothing was run.`);
  }
  const clean = toJson(answer) as Answer;
  if (JSON.stringify(clean).length > MAX_ANSWER_CHARS)
    throw new TSManusError("invalid_input", `An answer may have at most ${MAX_ANSWER_CHARS} characters.`);
  return request.kind === "approval" ? withWholeInput(request, clean as ApprovalAnswer) : clean;
}

/** The answer has `input` only if it approves another than the request's. */
function withWholeInput(request: Request & { kind: "approval" }, { input = {}, ...verdict }: ApprovalAnswer): Answer {
  const changes = changedFields(request.input, input);
  if (!verdict.approve || Object.keys(changes).length === 0) return verdict;
  const { editable = [], tool } = request;
  const fixed = Object.keys(changes).find((name) => !editable.includes(name));
  if (fixed === undefined) return { ...verdict, input: { ...(request.input as JsonObject), ...changes } };
  const allowed = editable.length > 0 ? `Only ${editable.join(", ")} may be` : `${tool} has no editable field`;
  const problem = `input: ${JSON.stringify(head(fixed, MAX_FIELD_CHARS))} may not be changed. ${allowed}`;
  throw new TSManusError("invalid_input", `${problem}. The request is still open, and nothing was run.`);
}

/** An answer that decides a call's result stores that result in the same write, so it needs none of the tool's code. */
export async function answerWrite(
  store: Store,
  run: RunState,
  request: Request,
  answered: RequestAnswered,
): Promise<Write> {
  if (request.origin) return { entries: [answered] };
  const { answer, by } = answered;
  const call = findCall(run, request.callId) as CallState;
  if ("happened" in answer) {
    const { entries, claims } = await settlementWrite(store, run.id, call, answer, "person");
    return { entries: [answered, ...entries], claims };
  }
  if ("text" in answer) {
    if (call.paused) return { entries: [answered] };
    const ending = request.kind === "question" && request.handOver ? { text: answer.text } : undefined;
    return {
      entries: [
        answered,
        { ...finishedEntry(call, { status: "ok", output: outputFor(call, answer.text) }), via: "person", ending },
      ],
    };
  }
  if (answer.approve) return { entries: [answered] };
  const output = `Not run. Denied by a person${answer.reason ? `: ${answer.reason}` : "."}`;
  return { entries: [answered, finishedEntry(call, by === undefined ? EXPIRED : { status: "denied", output })] };
}

/** Brings a child those of its parent's answers that it does not have yet. */
export async function relayWrite(store: Store, run: RunState, answers: readonly RequestAnswered[]): Promise<Write> {
  const writes: Write[] = [];
  for (const request of openRequests(run)) {
    const { answer, by } = answers.find(({ requestId }) => requestId === request.id) ?? {};
    if (!answer) continue;
    writes.push(
      await answerWrite(store, run, request, {
        type: "request.answered",
        requestId: request.id,
        answer,
        by,
        relayed: true,
      }),
    );
  }
  return { entries: writes.flatMap(({ entries }) => entries), claims: writes.flatMap(({ claims = [] }) => claims) };
}
