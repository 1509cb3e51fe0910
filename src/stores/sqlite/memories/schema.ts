import type { Schema } from "../schema.js";

/** A released migration never changes. */
export const MEMORIES: Schema = {
  formatTable: "tsmanus_memory_format",
  migrations: [
    `CREATE TABLE tsmanus_memory_slots (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
     CREATE TABLE tsmanus_memory_free_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID;
     -- A shelf is one user's private memories, or those of a whole tenant.
     CREATE TABLE tsmanus_memory_shelves (
       number INTEGER PRIMARY KEY AUTOINCREMENT,
       key BLOB NOT NULL UNIQUE,
       salt_slot INTEGER NOT NULL,
       size INTEGER NOT NULL DEFAULT 0,
       terms INTEGER NOT NULL DEFAULT 0,
       added INTEGER NOT NULL DEFAULT 0
     );
     CREATE TABLE tsmanus_memories (
       number INTEGER PRIMARY KEY,
       tenant BLOB NOT NULL,
       id TEXT NOT NULL,
       at INTEGER NOT NULL,
       owner BLOB NOT NULL,
       session BLOB NOT NULL,
       shelf INTEGER NOT NULL,
       place INTEGER NOT NULL,
       fingerprint TEXT NOT NULL,
       slot INTEGER NOT NULL,
       space TEXT NOT NULL DEFAULT '',
       vector_slot INTEGER,
       UNIQUE (tenant, id),
       UNIQUE (shelf, fingerprint)
     );
     CREATE INDEX tsmanus_memories_by_age ON tsmanus_memories (at);
     CREATE INDEX tsmanus_memories_by_tenant ON tsmanus_memories (tenant, at, id);
     CREATE INDEX tsmanus_memories_by_owner ON tsmanus_memories (owner, at, id);
     CREATE INDEX tsmanus_memories_by_session ON tsmanus_memories (session, at, id);
     CREATE INDEX tsmanus_memories_by_shelf ON tsmanus_memories (shelf, at, id);
     CREATE INDEX tsmanus_memories_by_space ON tsmanus_memories (shelf, space, vector_slot);
     CREATE VIRTUAL TABLE tsmanus_memory_terms USING fts5 (tokens, content='', detail=none, columnsize=0, tokenize=ascii);
     INSERT INTO tsmanus_memory_terms (tsmanus_memory_terms, rank) VALUES ('secure-delete', 1), ('pgsz', 1000);
     CREATE TABLE tsmanus_memory_deletions (key BLOB PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;`,
  ],
};
