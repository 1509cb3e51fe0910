import type { Database } from "better-sqlite3";
import type { Claim, StoreContents, StoredSession } from "../../core/store.js";
import { PAGE_ROWS, paged } from "../pages.js";
import { ERASED } from "./erased-sessions.js";
import { presentRun, RUN_COLUMNS, type RunRow } from "./runs.js";
import { TEXT_IN_SLOT } from "./slots.js";

/** SQL for the last `seq` of the session in the current row of `tsmanus_sessions`. */
export const HEAD = `(
  SELECT max(place) FROM tsmanus_entry_slots WHERE place > number << 32 AND place < (number + 1) << 32
) & 0xffffffff`;

/** In pages, since a query that is left open keeps the connection from writing. */
export function listsOf(db: Database): Omit<StoreContents, "restore"> {
  function rows<Row>(table: string, columns: string, where = "true"): AsyncIterable<Row & { readonly place: number }> {
    const sql = `SELECT rowid AS place, ${columns} FROM ${table} WHERE rowid > ? AND ${where} ORDER BY rowid LIMIT ${PAGE_ROWS}`;
    const page = db.prepare<[number], Row & { readonly place: number }>(sql);
    return paged((last) => page.all(last?.place ?? 0));
  }
  return {
    async *sessions() {
      const columns = `tenant, id AS sessionId, ${HEAD} AS head, checkpoint`;
      const all = rows<StoredSession>("tsmanus_sessions", columns, `tenant <> ${ERASED}`);
      for await (const { place, ...session } of all) yield session;
    },
    async *runs() {
      for await (const row of rows<RunRow>("tsmanus_run_slots", RUN_COLUMNS)) yield presentRun(row);
    },
    async *claims() {
      const columns = `key, ${TEXT_IN_SLOT} AS claim`;
      for await (const { key, claim } of rows<{ key: string; claim: string }>("tsmanus_claim_slots", columns)) {
        yield { key, claim: JSON.parse(claim) as Claim };
      }
    },
  };
}
