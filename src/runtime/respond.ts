import type { EntryBody } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import type { Answer } from "../core/requests.js";
import { isUnfinished, openRequests } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
import { answerWrite, checkAnswer, expiryEntries, isExpired } from "../tools/requests.js";
import { type Caller, whyNotAnswer } from "./access.js";
import type { Engine, RunControl } from "./engine.js";
import { settleLate } from "./late.js";

/** Stores an answer, once. The same write makes the run runnable and, where this runtime can execute it, takes it. */
export async function respond(
  engine: RunControl & Pick<Engine, "policy">,
  caller: Caller,
  record: StoredRun,
  requestId: string,
  given: Answer,
): Promise<void> {
  const { summary } = record;
  const { runId } = summary;
  const closed = (why: string): TSManusError =>
    new TSManusError("request_closed", `Request ${JSON.stringify(requestId)} ${why}. Nothing was run.`);
  const notOpen = "is not open: it was answered or cancelled, or the id is wrong";
  const request = summary.requests.find(({ id }) => id === requestId);
  if (!request) throw closed(notOpen);
  const refusal = await whyNotAnswer(caller, engine.policy, summary, request);
  if (refusal)
    throw new TSManusError("forbidden", `${caller.identity.user} may not answer this ${request.kind}. ${refusal}`);
  const answer = checkAnswer(request, given);
  const answered = { type: "request.answered", requestId, answer, by: caller.identity.user } as const;
  if (!isUnfinished(summary.status)) {
    engine.checkOpen();
    if (await settleLate(engine, record, request, answered)) return;
    throw closed(notOpen);
  }
  let wasExpired = false;
  await engine.exclusively(runId, async () => {
    engine.checkOpen();
    const journal = await engine.openJournal(summary, runId);
    let isTaken = false;
    await journal.commit(runId, async ({ run }) => {
      if (run?.id !== runId || !openRequests(run).some(({ id }) => id === requestId)) throw closed(notOpen);
      const now = engine.clock.now();
      wasExpired = isExpired(request, now);
      const write = wasExpired
        ? { entries: expiryEntries(run, now) }
        : await answerWrite(engine.store, run, request, answered);
      isTaken = !engine.fleet && run.owner === undefined && engine.programs.has(run.agent);
      const resumed: EntryBody[] = isTaken ? [{ type: "run.resumed", owner: engine.owner }] : [];
      return { ...write, entries: [...write.entries, ...resumed], flush: true };
    });
    if (isTaken) engine.executeIfOwned(journal, runId);
  });
  if (wasExpired) throw closed("has expired, and is denied");
}
