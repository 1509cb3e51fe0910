import type { RunInfo } from "./identity.js";
import type { Usage } from "./usage.js";

/** What may be spent in a period. It needs `tokens`, `cost` or both, and is used up when either is reached. */
export interface Budget {
  /** `tenant`: all of a tenant's users together. `user`: each user alone. */
  readonly scope: "tenant" | "user";
  /** A day or month of the calendar. */
  readonly period: "day" | "month";
  /** The IANA zone at whose midnight the period begins. Defaults to UTC. */
  readonly timeZone?: string;
  /** Input and output together. */
  readonly tokens?: number;
  /** In the currency of the models' `prices`, which every model must then have. */
  readonly cost?: number;
}

/** A function is asked once each time that a run starts or goes on, child runs too. If it throws, the run fails. */
export type Budgets = readonly Budget[] | ((run: RunInfo) => readonly Budget[] | Promise<readonly Budget[]>);

export type UsageGroup = "user" | "agent" | "model" | "day";

export interface UsageQuery {
  /** Milliseconds since 1970, a `Date`, or ISO text. Defaults to the beginning. */
  readonly from?: number | Date | string;
  /** A time is left out, but a date such as "2027-01-31" is included whole. Defaults to no end. */
  readonly to?: number | Date | string;
  /** Without it there is only the total. */
  readonly by?: UsageGroup | readonly UsageGroup[];
  /** The IANA zone of days and dates. Defaults to UTC. */
  readonly timeZone?: string;
  /** Only this user's. Another user's takes an admin. */
  readonly user?: string;
}

/** It has the fields that `by` named. */
export interface UsageRow extends Usage {
  /** null stands for all the users who have been erased. */
  readonly user?: string | null;
  readonly agent?: string;
  readonly model?: string;
  /** As "2027-01-31". */
  readonly day?: string;
}

export interface UsageReport {
  /** The bounds that were given, each moved outwards to a quarter of an hour. */
  readonly from?: number;
  readonly to?: number;
  readonly total: Usage;
  /** Sorted by the fields of `by`, in their order. */
  readonly rows: readonly UsageRow[];
}
