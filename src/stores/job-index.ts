import type { JobQuery } from "../core/jobs.js";

/** What a list of jobs can select by. */
export type JobField = "kind" | "tenant" | "user" | "sessionId" | "key";

export const JOB_FIELDS: readonly JobField[] = ["kind", "tenant", "user", "sessionId", "key"];

export interface JobIndex {
  readonly name: string;
  /** It holds the jobs that have all of these, in order of `id` within them. */
  readonly fields: readonly JobField[];
}

/** The narrowest first. They are part of format 2 of every store, as is `due`, which is in order of time. */
export const JOB_INDEXES: readonly JobIndex[] = [
  { name: "by_key_kind", fields: ["key", "kind"] },
  { name: "by_key", fields: ["key"] },
  { name: "by_session", fields: ["tenant", "sessionId"] },
  { name: "by_user_kind", fields: ["tenant", "user", "kind"] },
  { name: "by_user", fields: ["tenant", "user"] },
  { name: "by_tenant_kind", fields: ["tenant", "kind"] },
  { name: "by_tenant", fields: ["tenant"] },
  { name: "by_kind", fields: ["kind"] },
];

const DUE: JobIndex = { name: "due", fields: [] };

/** The indexes whose fields a job or a query has. */
export function indexesWith(values: Partial<Record<JobField, string>>): JobIndex[] {
  return JOB_INDEXES.filter(({ fields }) => fields.every((field) => values[field] !== undefined));
}

/** Absent where the query must go through all jobs. */
export function jobIndexFor(query: JobQuery): JobIndex | undefined {
  return query.dueBy === undefined ? indexesWith(query)[0] : DUE;
}
