import type { PendingWork } from "../core/jobs.js";

/** Numbers, or their digits. A time is null where there is none. */
export type PendingRow = readonly [wakeAt: unknown, dueAt: unknown, running: unknown, hasBlocked: unknown];

export function pendingWorkOf([wakeAt, dueAt, running, hasBlocked]: PendingRow): PendingWork {
  return {
    wakeAt: wakeAt === null ? undefined : Number(wakeAt),
    dueAt: dueAt === null ? undefined : Number(dueAt),
    running: Number(running),
    hasBlocked: Number(hasBlocked) === 1,
  };
}
