import type { Schema } from "../schema.js";

/** A released migration never changes. The triggers keep the index and the counts in step with the passages. */
export const KNOWLEDGE: Schema = {
  formatTable: "tsmanus_knowledge_format",
  migrations: [
    `CREATE TABLE tsmanus_knowledge_documents (
       number INTEGER PRIMARY KEY,
       part TEXT NOT NULL,
       name TEXT NOT NULL,
       folder TEXT,
       stamp TEXT NOT NULL,
       hash TEXT NOT NULL,
       UNIQUE (part, name)
     );
     CREATE TABLE tsmanus_knowledge_passages (
       number INTEGER PRIMARY KEY AUTOINCREMENT,
       part TEXT NOT NULL,
       document INTEGER NOT NULL REFERENCES tsmanus_knowledge_documents ON DELETE CASCADE,
       key TEXT NOT NULL,
       page INTEGER,
       heading TEXT,
       text TEXT NOT NULL,
       tokens TEXT NOT NULL,
       UNIQUE (document, key)
     );
     CREATE TABLE tsmanus_knowledge_partitions (part TEXT PRIMARY KEY, size INTEGER NOT NULL, terms INTEGER NOT NULL) WITHOUT ROWID;
     CREATE TABLE tsmanus_knowledge_tokens (token TEXT PRIMARY KEY, frequency INTEGER NOT NULL) WITHOUT ROWID;
     CREATE VIRTUAL TABLE tsmanus_knowledge_terms USING fts5 (
       tokens, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '-_'"
     );
     -- A row for each passage. Those that one search compares lie together, and apart from the larger vectors.
     CREATE TABLE tsmanus_knowledge_signs (
       part TEXT NOT NULL,
       space TEXT NOT NULL,
       passage INTEGER NOT NULL UNIQUE REFERENCES tsmanus_knowledge_passages ON DELETE CASCADE,
       signs BLOB,
       PRIMARY KEY (part, space, passage)
     ) WITHOUT ROWID;
     CREATE TABLE tsmanus_knowledge_vectors (
       passage INTEGER PRIMARY KEY REFERENCES tsmanus_knowledge_passages ON DELETE CASCADE,
       bytes BLOB
     );
     CREATE TRIGGER tsmanus_knowledge_added AFTER INSERT ON tsmanus_knowledge_passages BEGIN
       INSERT INTO tsmanus_knowledge_terms (rowid, tokens) VALUES (new.number, new.tokens);
       INSERT INTO tsmanus_knowledge_signs VALUES (new.part, '', new.number, NULL);
       INSERT INTO tsmanus_knowledge_partitions VALUES (new.part, 1, json_array_length(new.tokens))
       ON CONFLICT DO UPDATE SET size = size + 1, terms = terms + excluded.terms;
       INSERT INTO tsmanus_knowledge_tokens SELECT value, 1 FROM json_each(new.tokens) WHERE true
       ON CONFLICT DO UPDATE SET frequency = frequency + 1;
     END;
     CREATE TRIGGER tsmanus_knowledge_removed AFTER DELETE ON tsmanus_knowledge_passages BEGIN
       INSERT INTO tsmanus_knowledge_terms (tsmanus_knowledge_terms, rowid, tokens) VALUES ('delete', old.number, old.tokens);
       DELETE FROM tsmanus_knowledge_partitions WHERE part = old.part AND size = 1;
       UPDATE tsmanus_knowledge_partitions SET size = size - 1, terms = terms - json_array_length(old.tokens) WHERE part = old.part;
       DELETE FROM tsmanus_knowledge_tokens WHERE token IN (SELECT value FROM json_each(old.tokens)) AND frequency = 1;
       UPDATE tsmanus_knowledge_tokens SET frequency = frequency - 1 WHERE token IN (SELECT value FROM json_each(old.tokens));
     END;`,
  ],
};
