import { resolve } from "node:path";
import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import { checkCounts, checkNames } from "../../core/settings.js";
import type { Tool } from "../../core/tool.js";
import { MARGIN_MS, withDeadline } from "../deadline.js";
import { refusingBadInput } from "../refusals.js";
import { postgresDriver } from "./postgres.js";
import { renderTable } from "./render.js";
import { sqliteDriver } from "./sqlite.js";

const MAX_SQL_CHARS = 100_000;
const NOTES_CHARS = 200;

const HOW_TO_LOOK_AROUND = {
  SQLite: "SELECT sql FROM sqlite_schema",
  PostgreSQL:
    "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = current_schema",
} as const;

export interface SqlToolOptions {
  /** The path of a SQLite file, or a `postgres://` URL. */
  readonly database: string;
  /** Defaults to "sql_query". */
  readonly name?: string;
  /** Tells the model what the database holds. */
  readonly description?: string;
  /** Defaults to 200. */
  readonly maxRows?: number;
  /** Of a result. Defaults to 20,000. */
  readonly maxChars?: number;
  /** Defaults to 15 seconds. */
  readonly timeoutMs?: number;
  /** Accepts a PostgreSQL role that a read-only transaction does not fully hold, such as a superuser. */
  readonly allowPrivilegedRole?: boolean;
}

/** A tool that runs one reading statement. The database itself refuses anything else. */
export function sqlTool(options: SqlToolOptions): Tool {
  const dialect = dialectOf(options?.database);
  checkNames("sqlTool", options, [
    "database",
    "name",
    "description",
    "maxRows",
    "maxChars",
    "timeoutMs",
    "allowPrivilegedRole",
  ]);
  const { database, name = "sql_query", description, maxRows = 200, maxChars = 20_000, timeoutMs = 15_000 } = options;
  checkCounts("sqlTool", { maxRows, maxChars, timeoutMs });
  const driver =
    dialect === "SQLite"
      ? sqliteDriver(resolve(database))
      : postgresDriver(database, options.allowPrivilegedRole === true);
  const usage = `Run one SELECT on a read-only ${dialect} database, and get up to ${maxRows} rows. For its tables, run: ${HOW_TO_LOOK_AROUND[dialect]}`;
  const message = `The query was stopped after ${timeoutMs / 1000} s. Make it do less.`;
  return defineTool({
    name,
    description: description ? `${description}\n${usage}` : usage,
    input: z.object({
      sql: z
        .string()
        .trim()
        .min(1)
        .max(MAX_SQL_CHARS)
        .refine((sql) => !sql.includes("\0"), "A statement cannot hold a NUL character."),
    }),
    effect: "read",
    timeoutMs: timeoutMs + MARGIN_MS,
    maxConcurrency: 8,
    maxOutputChars: maxChars + NOTES_CHARS,
    execute: ({ sql }, ctx) =>
      refusingBadInput(ctx, async () => {
        const query = { sql, maxRows, maxChars, timeoutMs };
        const deadline = { ms: timeoutMs, message, signal: ctx.signal };
        return renderTable(await withDeadline(deadline, (signal) => driver(query, signal)), query);
      }),
  });
}

/** The message does not repeat the setting, which may hold a password. */
function dialectOf(database: unknown): keyof typeof HOW_TO_LOOK_AROUND {
  if (typeof database === "string") {
    if (/^postgres(ql)?:\/\//i.test(database)) return "PostgreSQL";
    if (!/^(\w+:\/\/|sqlite:|file:|:memory:$|$)/i.test(database)) return "SQLite";
  }
  throw new TSManusError(
    "invalid_config",
    "sqlTool needs a database: the path of a SQLite file, or a postgres:// URL.",
  );
}
