import type { Entry, RunStarted, ToolFinished } from "../../core/entries.js";
import { type Job, type JobChange, readJobs } from "../../core/jobs.js";
import type { Store } from "../../core/store.js";
import type { ToolWaiting } from "../../core/waits.js";
import type { ScheduleJob } from "../../runtime/jobs/schedule-job.js";
import { CHANGES_NOT_STORED } from "../../tools/changes.js";
import type { JobRecorder } from "./job-recorder.js";
import type { Recorder } from "./recorder.js";
import { InvariantViolation } from "./violation.js";

/** Judges and counts what an entry does to signals and schedules, before it and its write's `changes` are recorded. */
export function judgeEntryWithJobs(
  recorder: Recorder,
  entry: Entry,
  changes: readonly JobChange[],
): InvariantViolation | undefined {
  // The kit starts each of its own runs with a key.
  if (entry.type === "run.started" && !entry.key && !entry.parent)
    return judgeOccurrence(recorder.jobs, entry, changes);
  if (entry.type === "tool.finished" && entry.via === "signal")
    return spend(recorder.jobs, recorder.call(entry).waiting?.signal ?? "");
  if (entry.type === "tool.late") recorder.call(entry).schedules.push(...schedulesIn(changes));
  if (entry.type === "tool.finished" || entry.type === "tool.waiting") return judgeSchedules(recorder, entry, changes);
  return undefined;
}

/** For a write with no entry, which may remove a signal only once it has expired, and no schedule. */
export function judgeChanges(
  jobs: JobRecorder,
  changes: readonly JobChange[],
  now: number,
): InvariantViolation | undefined {
  for (const { id, job } of changes) {
    const gone = job ? undefined : jobs.stored.get(id);
    if (gone?.kind === "schedule")
      return new InvariantViolation("schedule", `the schedule "${gone.data.id}" was removed with no run.`);
    if (gone?.kind !== "signal" || gone.key === undefined) continue;
    if (Number(gone.data.expiresAt) > now)
      return new InvariantViolation("signal", `the signal "${gone.data.name}" was removed unused.`);
    jobs.spent.push(String(gone.data.name));
  }
  return undefined;
}

function spend(jobs: JobRecorder, name: string): InvariantViolation | undefined {
  jobs.spent.push(name);
  if (jobs.unspent(name) >= 0) return undefined;
  return new InvariantViolation("signal", `the signal "${name}" was used more often than it was sent.`);
}

function judgeOccurrence(
  jobs: JobRecorder,
  { runId, agent }: Entry & RunStarted,
  changes: readonly JobChange[],
): InvariantViolation | undefined {
  jobs.scheduledRuns.push(runId);
  const schedule = (jobs.ofKind("schedule") as ScheduleJob[]).find(({ id }) => changes.some((each) => each.id === id));
  if (!schedule) return new InvariantViolation("schedule", `a run of ${agent} started with no occurrence of its own.`);
  const { id, dueAt, version, data } = schedule;
  if (data.signal !== undefined) return spend(jobs, data.signal);
  const times = jobs.firedAt.get(id) ?? new Set();
  const isStale = changes.some((each) => each.id === id && each.ifVersion !== version);
  if (isStale || times.has(dueAt))
    return new InvariantViolation("schedule", `"${data.id}" started two runs for one time.`);
  jobs.firedAt.set(id, times.add(dueAt));
  return undefined;
}

function schedulesIn(changes: readonly JobChange[]): string[] {
  return changes.flatMap(({ job }) => (job?.kind === "schedule" ? (job as ScheduleJob).data.id : []));
}

/** A call that is told as done has all the schedules that its tool made, and each of them once. */
function judgeSchedules(
  recorder: Recorder,
  entry: Entry & (ToolFinished | ToolWaiting),
  changes: readonly JobChange[],
): InvariantViolation | undefined {
  const { executions, schedules, waiting } = recorder.call(entry);
  const added = schedulesIn(changes);
  const twice = added.find((id) => schedules.includes(id));
  if (twice) return new InvariantViolation("schedule", `one call of ${entry.tool} stored "${twice}" twice.`);
  schedules.push(...added);
  const isDone =
    entry.type === "tool.waiting" ? !entry.reason : entry.status === "ok" && !entry.output.includes(CHANGES_NOT_STORED);
  const made = executions.findLast(({ end }) => end === "returned")?.schedules ?? [];
  if (waiting || !isDone || made.every((id) => schedules.includes(id))) return undefined;
  const advice = "Call ctx.schedule in its reconcile too, or schedule in a tool of its own.";
  return new InvariantViolation("schedule", `${entry.tool} is told as done, but its schedule is lost. ${advice}`);
}

/** Judges the jobs that the store holds when all is over. */
export async function judgeStoredJobs(jobs: JobRecorder, store: Store): Promise<InvariantViolation | undefined> {
  const found: Job[] = [];
  if (store.jobs) for await (const job of readJobs(store.jobs, {})) found.push(job);
  if (found.length !== jobs.stored.size || found.some(({ id, version }) => jobs.stored.get(id)?.version !== version)) {
    const counts = `it should have ${jobs.stored.size}, and has ${found.length}`;
    return new InvariantViolation("durable", `the store does not hold the jobs that it said it had (${counts}).`);
  }
  for (const { name } of jobs.sent) {
    const kept = found.filter(({ kind, key, data }) => kind === "signal" && key && data.name === name).length;
    const unspent = jobs.unspent(name);
    if (kept !== unspent)
      return new InvariantViolation("signal", `${unspent} of the signals "${name}" are unused, but ${kept} are kept.`);
  }
  return undefined;
}

/** For a case with `notify`. The requests are those that the kit answered. */
export function judgeNotices(recorder: Recorder): InvariantViolation | undefined {
  const entries = recorder.entries();
  const roots = entries.flatMap((entry) => (entry.type === "run.started" && !entry.parent ? entry.runId : []));
  const subjects = [
    ...roots.map((runId) => [runId, "run.finished"]),
    ...[...recorder.answers.keys()].map((requestId) => [requestId, "request.opened"]),
  ];
  for (const [subject, type] of subjects) {
    const notices = recorder.jobs.delivered.filter(({ request, run }) => (request?.id ?? run.runId) === subject);
    const { size } = new Set(notices.map(({ id }) => id));
    if (size !== 1)
      return new InvariantViolation("notice", `a notice of ${type} ${size ? `came with ${size} ids` : "never came"}.`);
  }
  return undefined;
}
