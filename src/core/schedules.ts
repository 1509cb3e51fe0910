import type { RunInfo } from "./identity.js";
import type { JobChange } from "./jobs.js";
import type { JsonObject } from "./json.js";

/** When a schedule starts a run. It has exactly one of `at`, `cron` and `signal`. */
export interface Trigger {
  /** Once, at this time: a `Date`, or milliseconds since the epoch. */
  readonly at?: number | Date;
  /** Five fields, from minute to day of the week, or six with seconds first. */
  readonly cron?: string;
  /** The IANA zone that `cron` is read in. Defaults to UTC. */
  readonly timeZone?: string;
  /** For each signal of this name that no run waits for. Its payload is added to the input. */
  readonly signal?: string;
}

export interface ScheduleOptions extends Trigger {
  /** It replaces the same user's schedule with this id. Defaults to a new one. */
  readonly id?: string;
  /** The agent, or its name. */
  readonly agent: { readonly name: string } | string;
  /** Text, or a value for a workflow with an `input` schema. */
  readonly input: string | JsonObject;
  /** Without it each run has a new session. */
  readonly sessionId?: string;
  readonly context?: JsonObject;
}

/** For `ctx.schedule`. The agent, the session and the context default to those of the run that the user started. */
export type ToolScheduleOptions = Omit<ScheduleOptions, "agent"> & Partial<Pick<ScheduleOptions, "agent">>;

export interface Schedule extends Omit<Trigger, "at"> {
  readonly id: string;
  /** Whose it is. Its runs are theirs. */
  readonly user: string;
  readonly agent: string;
  readonly input: string;
  readonly sessionId?: string;
  readonly at?: number;
  /** When it is next due. Absent for one on a signal, and for one that failed and has no further time. */
  readonly nextAt?: number;
  /** Why its last run could not be started. */
  readonly error?: string;
}

/** A schedule that has been checked, and is not stored yet. */
export type ScheduleDraft = Omit<Schedule, "user" | "agent" | "error"> & {
  readonly agent?: string;
  readonly context?: JsonObject;
};

/** What the call pipeline needs to store a tool's schedules with its result. */
export interface ToolSchedules {
  /** Throws if the options are wrong. */
  draft(options: ToolScheduleOptions, defaultId: string): ScheduleDraft;
  /** The jobs to store, or the reason why there can be none. */
  jobsFor(run: RunInfo, drafts: readonly ScheduleDraft[]): Promise<JobChange[] | string>;
}
