import type { Identity } from "../../core/identity.js";
import { hashOf, type Job, newVersion } from "../../core/jobs.js";
import type { JsonObject } from "../../core/json.js";
import type { Schedule, ScheduleDraft } from "../../core/schedules.js";
import { signalKey } from "../../core/signals.js";
import type { Caller } from "../access.js";

/** Its `dueAt` is its next time. One on a signal is due only until the signals that came before it have been offered. */
export type ScheduleJob = Job & {
  readonly data: Omit<Schedule, "user" | "sessionId" | "nextAt"> & {
    readonly roles: readonly string[];
    readonly isTrusted: boolean;
    readonly context?: JsonObject;
  };
};

export function scheduleJobId({ tenant, user }: Identity, id: string): string {
  return `schedule_${hashOf(tenant, user, id).slice(0, 48)}`;
}

export function scheduleJob(
  { identity, isTrusted }: Caller,
  draft: ScheduleDraft & { agent: string },
  now: number,
): ScheduleJob {
  const { tenant, user, roles = [] } = identity;
  const { sessionId, nextAt = now, ...data } = draft;
  return {
    id: scheduleJobId(identity, draft.id),
    kind: "schedule",
    tenant,
    user,
    sessionId,
    key: data.signal === undefined ? undefined : signalKey(tenant, data.signal),
    dueAt: nextAt,
    version: newVersion(),
    data: { ...data, roles, isTrusted },
  };
}

export function callerOfSchedule({ tenant, user = "", data: { roles, isTrusted } }: ScheduleJob): Caller {
  return { identity: { tenant, user, roles }, isTrusted };
}

export function scheduleIn({ user = "", sessionId, dueAt, data }: ScheduleJob): Schedule {
  const { id, agent, input, at, cron, timeZone, signal, error } = data;
  const all = {
    id,
    user,
    agent,
    input,
    sessionId,
    at,
    cron,
    timeZone,
    signal,
    nextAt: signal ? undefined : dueAt,
    error,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)) as unknown as Schedule;
}
