import { type Job, type JobQuery, readJobs } from "../../core/jobs.js";
import type { Store } from "../../core/store.js";
import { type NoticeJob, undelivered } from "./notice-job.js";
import { type ScheduleJob, scheduleIn } from "./schedule-job.js";

type Scope = Pick<JobQuery, "user" | "sessionId"> & { readonly tenant: string };

const REMOVALS_AT_ONCE = 100;

export async function eraseJobs({ jobs }: Store, scope: Scope): Promise<void> {
  for (;;) {
    const page = (await jobs?.list({ ...scope, limit: REMOVALS_AT_ONCE })) ?? [];
    if (page.length === 0) return;
    await jobs?.change(page.map(({ id }) => ({ id })));
  }
}

export async function hasSchedule({ jobs }: Store, { tenant, sessionId }: Scope): Promise<boolean> {
  return ((await jobs?.list({ kind: "schedule", tenant, sessionId, limit: 1 })) ?? []).length > 0;
}

/** For an export. Waits are in the journal, and a receipt holds only a hash. */
export async function* exportedJobs({ jobs }: Store, scope: Scope, withErrors: boolean): AsyncGenerator<object> {
  if (!jobs) return;
  for await (const job of readJobs(jobs, scope)) {
    const fields = fieldsOf(job, withErrors);
    if (fields) yield { kind: job.kind, tenant: job.tenant, user: job.user, sessionId: job.sessionId, ...fields };
  }
}

function fieldsOf(job: Job, withErrors: boolean): object | undefined {
  if (job.kind === "schedule") return { ...scheduleIn(job as ScheduleJob), context: job.data.context };
  if (job.kind === "name") return job.data;
  // The journal has all that a notice says.
  if (job.kind === "notice") return { ...undelivered(job as NoticeJob), ...(!withErrors && { error: undefined }) };
  return job.kind === "signal" && job.key !== undefined ? job.data : undefined;
}
