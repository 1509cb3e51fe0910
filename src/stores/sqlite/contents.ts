import type { Database } from "better-sqlite3";
import type { Claim, StoreContents, StoredSession } from "../../core/store.js";
import { PAGE_ROWS, paged } from "../pages.js";
import { presentRun, type RunRow } from "./runs.js";

/** SQL for the last `seq` of the session in the current row of `tsmanus_sessions`. */
export const HEAD = `(
  SELECT max(place) FROM tsmanus_entries WHERE place > number << 32 AND place < (number + 1) << 32
) & 0xffffffff`;

/** In pages, since a query that is left open keeps the connection from writing. */
export function listsOf(db: Database): Omit<StoreContents, "restore"> {
  function rows<Row>(table: string, columns: string): AsyncIterable<Row & { readonly place: number }> {
    const sql = `SELECT rowid AS place, ${columns} FROM ${table} WHERE rowid > ? ORDER BY rowid LIMIT ${PAGE_ROWS}`;
    const page = db.prepare<[number], Row & { readonly place: number }>(sql);
    return paged((last) => page.all(last?.place ?? 0));
  }
  return {
    async *sessions() {
      const columns = `tenant, id AS sessionId, ${HEAD} AS head, checkpoint`;
      for await (const { place, ...session } of rows<StoredSession>("tsmanus_sessions", columns)) yield session;
    },
    async *runs() {
      for await (const row of rows<RunRow>("tsmanus_runs", "record, lease_until")) yield presentRun(row);
    },
    async *claims() {
      for await (const { key, claim } of rows<{ key: string; claim: string }>("tsmanus_claims", "key, claim")) {
        yield { key, claim: JSON.parse(claim) as Claim };
      }
    },
  };
}
