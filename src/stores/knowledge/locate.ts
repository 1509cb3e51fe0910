import { resolve } from "node:path";
import { TSManusError } from "../../core/errors.js";
import { PostgresDatabase, type PostgresPool } from "../postgres/database.js";
import { postgresKnowledge } from "../postgres/knowledge/backend.js";
import { sqliteKnowledge } from "../sqlite/knowledge/backend.js";
import type { KnowledgeBackend } from "./backend.js";

/** Removing a large document is one statement, and other writers wait for it. */
const POSTGRES_TIMEOUT_MS = 30_000;

/** Gives the function that makes a backend for a SQLite file's path, a `postgres://` URL or a pool. */
export function knowledgeAt(storage: string | PostgresPool, schema: string | undefined): () => KnowledgeBackend {
  if (typeof storage !== "string" || /^[a-z][a-z\d+]+:\/\//i.test(storage)) {
    const hasTimeout = typeof storage === "string" && /[?&]timeoutMs=/.test(storage);
    const options = { schema, timeoutMs: hasTimeout ? undefined : POSTGRES_TIMEOUT_MS };
    return () => postgresKnowledge(new PostgresDatabase("knowledgeBase", storage, options));
  }
  if (storage === ":memory:") {
    throw new TSManusError("invalid_config", "knowledgeBase needs a file, since several threads open it.");
  }
  if (schema !== undefined) throw new TSManusError("invalid_config", "A SQLite file has no schema. Leave it out.");
  const path = resolve(storage);
  return () => sqliteKnowledge(path);
}
