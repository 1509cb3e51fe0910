import type { Database } from "better-sqlite3";

/** Rewriting blocks the event loop, for about as long as copying the file twice. */
const MAX_REWRITTEN_BYTES = 64 * 1024 * 1024;

/**
 * Removes what is left of erased rows. `secure_delete` has zeroed the rows themselves, but the log still holds
 * them, and when SQLite moved rows between pages it left fragments that only rewriting the file removes.
 */
export function scrub(db: Database): void {
  const pragma = (name: string): number => db.pragma(name, { simple: true }) as number;
  // A rewrite may renumber the rows of a host's own tables.
  const isShared = db
    .prepare("SELECT 1 FROM sqlite_master WHERE tbl_name NOT GLOB 'tsmanus_*' AND tbl_name NOT GLOB 'sqlite_*'")
    .get();
  if (!isShared && pragma("page_count") * pragma("page_size") <= MAX_REWRITTEN_BYTES) db.exec("VACUUM");
  const isBusy = pragma("wal_checkpoint(TRUNCATE)");
  if (isBusy) throw new Error("another connection keeps the write-ahead log, with the erased text, from being emptied");
}
