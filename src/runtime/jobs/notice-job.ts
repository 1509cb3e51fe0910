import { TSManusError } from "../../core/errors.js";
import { hashOf, type Job, jobsOf, newVersion, readJobs } from "../../core/jobs.js";
import type { JsonObject } from "../../core/json.js";
import type { Notice, UndeliveredNotice } from "../../core/notices.js";
import { askerOf } from "../../core/projection.js";
import type { Request } from "../../core/requests.js";
import { isUnfinished, openRequests, type RunState } from "../../core/state.js";
import type { RunRecord, Store } from "../../core/store.js";
import { type Caller, seesWholeTenant } from "../access.js";

/** While an attempt is under way, `dueAt` is the end of its lease. It is absent once the notice has been given up. */
export type NoticeJob = Job & {
  readonly data: { readonly notice: Notice & JsonObject; readonly attempts: number; readonly error?: string };
};

/** The notices of one write, each leased to its writer until `dueAt`. */
export function noticeJobs(
  before: RunState | undefined,
  after: RunState,
  { summary: run, lastSeq }: RunRecord,
  dueAt: number,
): NoticeJob[] {
  const earlier = before?.id === after.id ? before : undefined;
  const known = new Set(earlier && answerable(earlier).map(({ id }) => id));
  const notices = answerable(after)
    .filter(({ id }) => !known.has(id))
    .map((request) => ({ ...request, ...askerOf(after, run.sessionId) }))
    .map((request): Notice => ({ id: idOf(request.id), type: "request.opened", run, request }));
  // A run that has failed and is resumed finishes again.
  if (!after.parent && !after.forkOf && after.finished && after.finished !== earlier?.finished)
    notices.push({ id: idOf(`${run.runId}:${lastSeq}`), type: "run.finished", run });
  const { tenant, user } = run;
  const { sessionId } = run.root ?? run;
  return notices.map((notice) => {
    const data = { notice, attempts: 1 } as NoticeJob["data"];
    return { id: notice.id, kind: "notice", tenant, user, sessionId, dueAt, version: newVersion(), data };
  });
}

export function undelivered({ dueAt, data: { notice, attempts, error } }: NoticeJob): UndeliveredNotice {
  const { id, type, run } = notice;
  return {
    id,
    type,
    runId: run.runId,
    attempts,
    ...(error !== undefined && { error }),
    ...(dueAt !== undefined && { nextAt: dueAt }),
  };
}

export async function listNotices(store: Store, caller: Caller): Promise<UndeliveredNotice[]> {
  if (!seesWholeTenant(caller)) throw new TSManusError("forbidden", "Only an admin may list notices.");
  const found: UndeliveredNotice[] = [];
  for await (const job of readJobs(jobsOf(store, "notices"), { kind: "notice", tenant: caller.identity.tenant }))
    found.push(undelivered(job as NoticeJob));
  return found;
}

/** A child's requests are its root's, except those that it leaves behind at its end. */
function answerable(run: RunState): readonly Request[] {
  if (run.parent) return isUnfinished(run.status) ? [] : (run.unsettled ?? []);
  return [...openRequests(run), ...(run.unsettled ?? [])];
}

function idOf(subject: string): string {
  return `ntc_${hashOf(subject).slice(0, 32)}`;
}
