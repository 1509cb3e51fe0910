import type { MemoryStorage } from "../../../core/memory-storage.js";
import type { MemoryBackend, Selection } from "../../memories/backend.js";
import { remoteMemories } from "../../memories/storage.js";
import { bytesIn } from "../../memories/vectors.js";
import { PAGE_ROWS } from "../../pages.js";
import { unescapeId } from "../../remote/writes.js";
import { PostgresDatabase, type PostgresOptions, type PostgresPool } from "../database.js";
import { memoryIn, toJsonb } from "./json.js";
import { MEMORIES } from "./schema.js";
import { numbersIn, statisticsIn, tsqueryOf } from "./terms.js";
import { postgresVectors } from "./vectors.js";

/**
 * Memories in PostgreSQL, in a schema that may be the journal's. It connects at its first use, and creates or migrates
 * its tables then. `close` leaves a pool of yours open.
 */
export function postgresMemoryStorage(server: string | PostgresPool, options: PostgresOptions = {}): MemoryStorage {
  return remoteMemories(() => backendOn(new PostgresDatabase("postgresMemoryStorage", server, options)));
}

function backendOn(db: PostgresDatabase): MemoryBackend {
  const memories = db.table("memories");
  const { columnsOf, open: findPgvector, ...vectors } = postgresVectors(db);
  return {
    ...vectors,
    ...textSearchOn(db),
    async open() {
      await db.migrate(MEMORIES);
      await findPgvector();
    },
    exists: async () => (await db.formatOf(MEMORIES)) > 0,
    async upsert(rows) {
      const batch = toJsonb(rows.map(({ vector, ...row }) => ({ ...row, ...columnsOf({ vector }) })));
      const kept = await db.query(`SELECT ${db.table("memory_upsert")}($1)`, [batch]);
      return kept.map(([memory]) => (memory === null ? undefined : memoryIn(memory)));
    },
    async select(selection) {
      const { clauses, values } = sqlOf(selection);
      return (await db.query(`SELECT memory FROM ${memories} ${clauses}`, values)).map(([memory]) => memoryIn(memory));
    },
    async remove(selection, receipt) {
      const { clauses, values } = sqlOf(selection);
      const sql = `
        SELECT removed, chosen
        FROM ${db.table("memory_remove")}(ARRAY(SELECT key FROM ${memories} ${clauses}), $${values.length + 1}, $${values.length + 2})`;
      const [[removed, chosen] = []] = await db.query(sql, [...values, receipt?.key, receipt?.total]);
      return { count: Number(removed), hasMore: Number(chosen) === selection.limit };
    },
    async rowsAfter(cursor = "0") {
      const sql = `
        SELECT m.number, memory, space, encode(bytes, 'base64')
        FROM ${memories} m JOIN ${db.table("memory_vectors")} USING (key) WHERE m.number > $1 ORDER BY m.number LIMIT ${PAGE_ROWS}`;
      return (await db.query(sql, [cursor])).map(([number, memory, space, bytes]) => ({
        cursor: number as string,
        memory: memoryIn(memory),
        space: unescapeId(space as string) || undefined,
        vector: bytesIn(bytes),
      }));
    },
    close: () => db.close(),
  };
}

function sqlOf({ scopes, before, limit }: Selection): { clauses: string; values: unknown[] } {
  // Appending nothing keeps the planner from the index of a wider scope.
  const conditions = scopes.map(([name], place) => `${name}${place === 0 ? "" : " || ''"} = $${place + 1}`);
  const order = scopes.length > 0 ? "position" : "left(position, 16)";
  const values: unknown[] = scopes.map(([, value]) => value);
  if (before !== undefined) conditions.push(`${order} < $${values.push(before)}`);
  return { clauses: `WHERE ${conditions.join(" AND ")} ORDER BY ${order} DESC LIMIT $${values.push(limit)}`, values };
}

function textSearchOn(db: PostgresDatabase): Pick<MemoryBackend, "statistics" | "postings" | "read"> {
  const postings = `
    SELECT to_json(${db.table("memory_postings")}(shelf, query, is_dense, $4))
    FROM unnest($1::text[], $2::tsquery[], $3::boolean[]) WITH ORDINALITY AS given (shelf, query, is_dense, place) ORDER BY place`;
  const read = `
    SELECT number, memory, array_to_string(tsvector_to_array(tokens), ' ')
    FROM ${db.table("memories")} WHERE number = ANY ($2) AND shelf || '' = ANY ($1)`;
  return {
    statistics: statisticsIn(db, { partitions: "memory_shelves", key: "shelf", tokens: "memory_tokens" }),
    async postings(lookUps, limit) {
      const columns = [
        lookUps.map(({ partition }) => partition),
        lookUps.map(tsqueryOf),
        lookUps.map(({ isDense }) => isDense),
      ];
      return (await db.query(postings, [...columns, limit])).map(([numbers]) => numbersIn(numbers));
    },
    async read(partitions, numbers) {
      const rows = await db.query(read, [partitions, numbers]);
      return new Map(
        rows.map(([number, memory, tokens]) => [
          Number(number),
          { memory: memoryIn(memory), terms: (tokens as string).split(" ") },
        ]),
      );
    },
  };
}
