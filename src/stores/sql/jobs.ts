import type { JobQuery } from "../../core/jobs.js";
import { JOB_FIELDS, type JobField, type JobIndex, jobIndexFor } from "../job-index.js";

type Value = string | number;

/** SQL, and a value for each of its question marks. */
export type Sql = readonly [text: string, ...values: Value[]];

const COLUMNS: Readonly<Record<JobField, string>> = {
  kind: "kind",
  tenant: "tenant",
  user: "user_id",
  sessionId: "session",
  key: "job_key",
};

export function columnsOf({ fields }: JobIndex): string[] {
  return fields.map((field) => COLUMNS[field]);
}

/** Where one database needs other SQL than another to go through an index of jobs. */
export interface JobDialect {
  /** SQL that follows the table's name, to choose this index. */
  useIndex(index: string | undefined): string;
  /** SQL for the `id` as this index holds it. */
  idIn(index: string | undefined, id: string): string;
  /** The condition that a job comes after this one in `due`. */
  dueAfter(dueAt: number, id: string): Sql;
}

export const STANDARD_SQL: Omit<JobDialect, "useIndex"> = {
  idIn: (_index, id) => id,
  dueAfter: (dueAt, id) => ["(due_at, id) > (?, ?)", dueAt, id],
};

/** All that follows the table's name in the statement that lists jobs. */
export function jobSelection(query: JobQuery, { useIndex, idIn, dueAfter }: JobDialect): Sql {
  const { dueBy, after, limit } = query;
  const index = jobIndexFor(query)?.name;
  const conditions = JOB_FIELDS.flatMap((field): Sql[] =>
    query[field] === undefined ? [] : [[`${COLUMNS[field]} = ?`, query[field]]],
  );
  if (dueBy !== undefined) {
    conditions.push(["due_at <= ?", dueBy]);
    if (after) conditions.push(dueAfter(after.dueAt ?? 0, after.id));
  } else if (after) conditions.push([`${idIn(index, "id")} > ${idIn(index, "?")}`, after.id]);
  const where = ["true", ...conditions.map(([text]) => text)].join(" AND ");
  const order = dueBy === undefined ? idIn(index, "id") : "due_at, id";
  const values = conditions.flatMap(([, ...each]) => each);
  return [`${useIndex(index)} WHERE ${where} ORDER BY ${order} LIMIT ?`, ...values, limit];
}
