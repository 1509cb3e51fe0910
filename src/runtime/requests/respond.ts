import type { EntryBody, RequestAnswered } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import type { JobChange } from "../../core/jobs.js";
import { askerOf, runInfoOf } from "../../core/projection.js";
import type { Answer, Request } from "../../core/requests.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished, openRequests } from "../../core/state.js";
import type { StoredRun } from "../../core/store.js";
import { answerWrite, checkAnswer, expiryEntries, isExpired } from "../../tools/requests.js";
import { type Caller, whyNotAnswer } from "../access.js";
import type { Engine } from "../engine.js";
import { settleLate } from "../late.js";
import { closedError, explainClosed } from "./closed.js";
import { decisionJob } from "./decision-job.js";
import { withAsker } from "./inbox.js";

/** Stores an answer, once. The same write makes the run runnable and, where this runtime can execute it, takes it. */
export async function respond(
  engine: Engine,
  caller: Caller,
  record: StoredRun,
  requestId: string,
  given: Answer,
  messageId?: string,
): Promise<void> {
  const { summary } = record;
  const stored = summary.requests.find(({ id }) => id === requestId);
  if (!stored) throw await explainClosed(engine, caller, record, requestId);
  const request = withAsker(stored, summary);
  await checkMayAnswer(engine, caller, summary, request);
  const answer = checkAnswer(request, given);
  // The index of format 1 has no messages to have been read, until a new one is sent.
  const seen = stored.messages && seenIn(given);
  await checkEdit(engine, caller, summary, request, answer);
  const answered = {
    type: "request.answered",
    requestId,
    answer,
    by: caller.identity.user,
    ...(messageId && { messageId }),
  } as const;
  engine.checkOpen();
  const isStored = isUnfinished(summary.status)
    ? await answerLive(engine, summary, request, answered, seen)
    : await settleLate(engine, record, request, answered, jobsFor(engine, summary, request, answered));
  if (!isStored) throw await explainClosed(engine, caller, record, requestId);
}

async function checkMayAnswer(
  engine: Engine,
  caller: Caller,
  run: RunSummary,
  request: Request,
  what = request.kind as string,
): Promise<void> {
  const refusal = await whyNotAnswer(caller, engine.policy, run, request);
  if (refusal) throw new TSManusError("forbidden", `${caller.identity.user} may not answer this ${what}. ${refusal}`);
}

/** An approver who may decide on small amounts must not reach a large one by editing. */
async function checkEdit(
  engine: Engine,
  caller: Caller,
  summary: RunSummary,
  request: Request,
  answer: Answer,
): Promise<void> {
  const input = "approve" in answer && answer.input;
  if (!input) return;
  await checkMayAnswer(engine, caller, summary, { ...request, input }, "approval with that input");
  const asker = request.origin ? (await engine.store.getRun(request.origin.runId))?.summary : summary;
  const run = asker && (await engine.openJournal(asker, asker.runId)).state.run;
  if (!asker || run?.id !== asker.runId) return;
  const problem = await engine.programs.get(run.agent)?.checkEdit?.(runInfoOf(run, asker.sessionId), request, input);
  if (problem)
    throw new TSManusError("invalid_input", `input: ${problem}. The request is still open, and nothing was run.`);
}

/** The messages that an approval says its giver has read. A denial runs nothing, so it needs none. */
function seenIn(given: Answer): readonly string[] | undefined {
  const seen: unknown = "approve" in given && given.approve ? (given.seen ?? undefined) : undefined;
  if (seen === undefined || (Array.isArray(seen) && seen.every((text) => typeof text === "string"))) return seen;
  throw new TSManusError("invalid_input", "seen must be the request's messages, as a list of strings.");
}

function checkSeen(engine: Engine, request: Request, seen: readonly string[]): void {
  if (JSON.stringify(engine.events.redactor.request(request).messages) === JSON.stringify(seen)) return;
  const problem = `${request.requester} has written since request ${JSON.stringify(request.id)} was read`;
  throw new TSManusError("request_changed", `${problem}. It is still open, and nothing was run.`);
}

/** A user's reply to a question is part of the conversation, and no decision. */
function jobsFor(
  engine: Engine,
  run: RunSummary,
  request: Request,
  { answer, by }: RequestAnswered & { by: string },
): JobChange[] | undefined {
  if (!engine.store.jobs || (request.kind === "question" && !request.handOver)) return undefined;
  return [decisionJob(run.tenant, { request, answer, by, at: engine.clock.now() }, run.traceId)];
}

/** Resolves to false if the request is no longer open. */
function answerLive(
  engine: Engine,
  summary: RunSummary,
  request: Request,
  answered: RequestAnswered & { by: string },
  seen: readonly string[] | undefined,
): Promise<boolean> {
  const { runId, sessionId } = summary;
  return engine.exclusively(runId, async () => {
    engine.checkOpen();
    const journal = await engine.openJournal(summary, runId);
    let [isOpen, isTaken, wasExpired] = [false, false, false];
    await journal.commit(runId, async ({ run }) => {
      isOpen = run?.id === runId && openRequests(run).some(({ id }) => id === request.id);
      isTaken = isOpen && !engine.fleet && run?.owner === undefined && engine.programs.has(run?.agent ?? "");
      if (!run || !isOpen) return undefined;
      const now = engine.clock.now();
      wasExpired = isExpired(request, now);
      const current = { ...request, ...askerOf(run, sessionId) };
      if (seen && !wasExpired) checkSeen(engine, current, seen);
      const write = wasExpired
        ? { entries: expiryEntries(run, now) }
        : {
            ...(await answerWrite(engine.store, run, request, answered)),
            jobs: jobsFor(engine, summary, current, answered),
          };
      const resumed: EntryBody[] = isTaken ? [{ type: "run.resumed", owner: engine.owner }] : [];
      return { ...write, entries: [...write.entries, ...resumed], flush: true };
    });
    if (isTaken) engine.executeIfOwned(journal, runId);
    if (isOpen && wasExpired) throw closedError(request.id, "has expired, and is denied");
    return isOpen;
  });
}
