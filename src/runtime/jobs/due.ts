import { type Job, jobsOf, readJobs, replacement } from "../../core/jobs.js";
import type { SignalJob } from "../../core/signals.js";
import type { NoticeJob } from "./notice-job.js";
import type { Notifier } from "./notifier.js";
import type { ScheduleJob } from "./schedule-job.js";
import { handleDueSignal } from "./signals.js";
import { type StartHost, startScheduled } from "./start-scheduled.js";

export type JobHost = StartHost & { readonly notifier: Notifier | undefined };

/** Resolves to false if the job stays due, as when this runtime lacks its agent or its session is busy. */
export async function runDueJob(engine: JobHost, job: Job): Promise<boolean> {
  if (job.kind === "signal") return handleDueSignal(engine, job as SignalJob);
  if (job.kind === "notice") return (await engine.notifier?.takeDue(job as NoticeJob)) ?? false;
  if (job.key === undefined) return (await startScheduled(engine, job as ScheduleJob)) !== undefined;
  return offerEarlierSignals(engine, job, job.key);
}

/** For a new schedule on a signal. Signals that nobody wanted are due only when they expire, so this makes them due now. */
async function offerEarlierSignals(engine: JobHost, schedule: Job, key: string): Promise<boolean> {
  const jobs = jobsOf(engine.store, "schedules");
  const dueAt = engine.clock.now();
  for await (const signal of readJobs(jobs, { kind: "signal", key }))
    await jobs.change([replacement(signal, { dueAt })]);
  return jobs.change([replacement(schedule, { dueAt: undefined })]);
}
