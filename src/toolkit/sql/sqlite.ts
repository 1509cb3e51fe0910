import { timerMs } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { MARGIN_MS } from "../deadline.js";
import { inherit, runProcess } from "../process/run-process.js";
import { callOf } from "../process/thread.js";
import { type Driver, ONLY_READS, type Query, type Table } from "./query.js";

const MAX_MEMORY_MB = 512;

/** Codes of failures that lie in the file or the moment, not in the statement. */
const FAULTS = /^SQLITE_(BUSY|LOCKED|CANTOPEN|NOTADB|CORRUPT|IOERR|FULL|PROTOCOL)/;

interface Question extends Query {
  readonly path: string;
  readonly maxMemoryMb: number;
}

type Answer = Table | { readonly problem: string; readonly code: string };

/** Each query has a process of its own. Nothing less can be stopped: the driver cannot interrupt SQLite, nor can a thread's end. */
export function sqliteDriver(path: string): Driver {
  const script = `const fs = require("node:fs");
fs.writeFileSync(3, JSON.stringify(${callOf(answer, 'JSON.parse(fs.readFileSync(0, "utf8"))')}));`;
  return async (query, signal) => {
    const question: Question = { ...query, path, maxMemoryMb: MAX_MEMORY_MB };
    const job = {
      program: process.execPath,
      args: ["-e", script],
      cwd: "/",
      env: inherit(["TZ", "TMPDIR", "SYSTEMROOT", "TEMP", "LD_LIBRARY_PATH"]),
      stdin: JSON.stringify(question),
      timeoutMs: timerMs(query.timeoutMs + MARGIN_MS),
      signal,
    };
    const { code, output, report } = await runProcess(job, { report: true });
    if (code > 128) {
      throw new TSManusError("invalid_input", `The query was killed. It may use ${MAX_MEMORY_MB} MB of memory.`);
    }
    if (code !== 0)
      throw new Error(`SQLite could not be started: ${/^\w*Error.*/m.exec(output)?.[0] ?? `code ${code}`}`);
    const result = JSON.parse(report) as Answer;
    if ("rows" in result) return result;
    if (FAULTS.test(result.code)) throw new Error(`The database cannot be read: ${result.problem}.`);
    const advice = result.code === "SQLITE_ERROR" ? "" : ` ${ONLY_READS}`;
    throw new TSManusError("invalid_input", `${result.problem}.${advice}`);
  };
}

/** Runs in that process. */
function answer({ path, sql, maxRows, maxChars, maxMemoryMb }: Question, load: NodeJS.Require): Answer {
  // SQLite's own heap limit is compiled out of the driver.
  const watch = `setInterval(() => process.memoryUsage.rss() > ${maxMemoryMb}e6 && process.kill(process.pid, "SIGKILL"), 20)`;
  new (load("node:worker_threads") as typeof import("node:worker_threads")).Worker(watch, { eval: true }).unref();
  const Database = load("better-sqlite3") as typeof import("better-sqlite3");

  function asJson(value: unknown): unknown {
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
    if (Buffer.isBuffer(value)) return `\\x${value.toString("hex", 0, maxChars)}`;
    return typeof value === "string" ? value.slice(0, maxChars + 1) : value;
  }

  let opened = false;
  try {
    const database = new Database(path, { readonly: true, fileMustExist: true });
    opened = true;
    database.pragma("query_only = ON");
    const statement = database.prepare<[], unknown[]>(sql);
    // A read-only connection could still ATTACH another file, or write a copy with VACUUM INTO.
    if (!statement.reader || !statement.readonly) return { problem: "The statement does not only read", code: "" };
    const columns = statement.columns().map(({ name }) => name);
    const rows: unknown[][] = [];
    let chars = 0;
    for (const row of statement.raw().safeIntegers().iterate()) {
      rows.push(row.map(asJson));
      chars += JSON.stringify(rows.at(-1)).length;
      if (rows.length > maxRows || (rows.length > 1 && chars > maxChars)) break;
    }
    return { columns, rows, isCut: false };
  } catch (error) {
    const { message, code = "" } = error as Error & { code?: string };
    return { problem: message, code: opened ? code : "SQLITE_CANTOPEN" };
  }
}
