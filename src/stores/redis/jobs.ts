import type { JobQuery } from "../../core/jobs.js";
import { indexesWith, type JobField, type JobIndex, jobIndexFor } from "../job-index.js";
import type { JobRow } from "../remote/writes.js";
import { tuple } from "./lists.js";

/** Enough for the largest safe integer. */
export const TIME_DIGITS = 16;

/** A job's member of `due`. All scores are 0, so that a page can begin among the many jobs of one time. */
export function dueMember(dueAt: number, id: string): string {
  return String(Math.max(dueAt, 0)).padStart(TIME_DIGITS, "0") + id;
}

function listName({ name, fields }: JobIndex, values: Partial<Record<JobField, string>>): string {
  return `${name}:${tuple(...fields.map((field) => values[field]))}`;
}

/** The sorted sets that hold this job's id, beside `due`. */
export function jobListsOf(job: JobRow): string[] {
  return ["all", ...indexesWith(job).map((index) => listName(index, job))];
}

/** The sorted set to go through, and the bounds of the members that the query can match. */
export function jobRangeFor(query: JobQuery): [list: string, from: string, to: string] {
  const { dueBy, after } = query;
  if (dueBy !== undefined) {
    return ["due", after ? `(${dueMember(after.dueAt ?? 0, after.id)}` : "-", `(${dueMember(dueBy + 1, "")}`];
  }
  const index = jobIndexFor(query);
  return [index ? listName(index, query) : "all", after ? `(${after.id}` : "-", "+"];
}
