import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite, { type Database, type Statement, type Transaction } from "better-sqlite3";
import { systemClock } from "../../../core/clock.js";
import { messageOf, TSManusError } from "../../../core/errors.js";
import { openDatabase } from "../open.js";
import { Partitions } from "./partitions.js";
import { MemoryRows } from "./rows.js";
import { MEMORIES } from "./schema.js";
import { Slots } from "./slots.js";
import { TextSearch } from "./text-search.js";
import { VectorRows } from "./vectors.js";

const RETRY_FOR_MS = 5_000;
const PAUSE_MS = 25;

/** Whether the file has the memories' tables. It creates nothing. */
export function hasMemories(path: string): boolean {
  return lookInto(path, () => true);
}

/** Whether the file has at least one memory. It creates nothing. */
export function holdsMemories(path: string): boolean {
  return lookInto(path, (db) => db.prepare("SELECT 1 FROM tsmanus_memories").get() !== undefined);
}

function lookInto(path: string, holds: (db: Database) => boolean): boolean {
  if (!existsSync(path)) return false;
  const db = new Sqlite(path, { fileMustExist: true });
  try {
    return (
      db.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?").get(MEMORIES.formatTable) !== undefined && holds(db)
    );
  } finally {
    db.close();
  }
}

/** An open file and its tables. */
export class Connection {
  readonly partitions: Partitions;
  readonly rows: MemoryRows;
  readonly text: TextSearch;
  readonly vectors: VectorRows;
  readonly deletedBy: Statement<[Buffer], number>;
  readonly noteDeletion: Statement<[Buffer, number]>;
  readonly #db: Database;
  readonly #transaction: Transaction<(work: () => unknown) => unknown>;

  constructor(path: string) {
    const db = openDatabase(path, MEMORIES);
    db.pragma("secure_delete = ON");
    const slots = new Slots(db);
    this.partitions = new Partitions(db, slots);
    this.rows = new MemoryRows(db, slots, this.partitions);
    this.text = new TextSearch(db, this.rows);
    this.vectors = new VectorRows(db, slots);
    this.deletedBy = db.prepare<[Buffer], number>("SELECT count FROM tsmanus_memory_deletions WHERE key = ?").pluck();
    this.noteDeletion = db.prepare("INSERT OR REPLACE INTO tsmanus_memory_deletions VALUES (?, ?)");
    this.#db = db;
    this.#transaction = db.transaction((work: () => unknown) => work());
  }

  /** Runs `work` in a transaction, and waits for other writers without blocking the event loop. */
  async transact<T>(mode: "deferred" | "immediate", work: () => T): Promise<T> {
    for (const deadline = systemClock.monotonic() + RETRY_FOR_MS; ; await sleep(PAUSE_MS)) {
      try {
        return this.#transaction[mode](work) as T;
      } catch (cause) {
        const busy = cause instanceof Sqlite.SqliteError && cause.code.startsWith("SQLITE_BUSY");
        if (busy && systemClock.monotonic() < deadline) continue;
        const message = `Cannot use the memories in ${this.#db.name}: ${messageOf(cause)}.`;
        throw new TSManusError("store_error", message, { cause, retryable: busy });
      }
    }
  }

  /** The write-ahead log holds earlier versions of each page. False if another connection is in the way. */
  tryEmptyLog(): boolean {
    return this.#db.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) === 0;
  }

  async emptyLog(): Promise<void> {
    for (const deadline = systemClock.monotonic() + RETRY_FOR_MS; !this.tryEmptyLog(); await sleep(PAUSE_MS)) {
      if (systemClock.monotonic() < deadline) continue;
      const problem = `The memories are deleted, but ${this.#db.name} may still hold their bytes`;
      const advice = "Another connection keeps a transaction open. Erase again when it has ended.";
      throw new TSManusError("store_error", `${problem}. ${advice}`, { retryable: true });
    }
  }

  close(): void {
    this.#db.close();
  }
}
