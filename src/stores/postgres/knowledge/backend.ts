import type { KnowledgeBackend } from "../../knowledge/backend.js";
import { documentIn, passageIn } from "../../knowledge/rows.js";
import type { TermIndex, Tokenized } from "../../memories/term-search.js";
import type { PostgresDatabase } from "../database.js";
import { pgvectorSchema } from "../memories/pgvector.js";
import { numbersIn, statisticsIn, tsqueryOf } from "../memories/terms.js";
import { KNOWLEDGE } from "./schema.js";

type Documents = Pick<KnowledgeBackend, "documents" | "replace" | "restamp" | "remove" | "passages">;

function bitString(bytes: Buffer): string {
  return `x${bytes.toString("hex")}`;
}

/** Documents in PostgreSQL. There is no approximate index: it would span all tenants, and filter afterwards. */
export function postgresKnowledge(db: PostgresDatabase): KnowledgeBackend {
  const [signs, vectors] = [db.table("knowledge_signs"), db.table("knowledge_vectors")];
  let distance = "bit_count(signs # $3::varbit)";
  return {
    ...documentsOn(db),
    ...termsOn(db),
    async open() {
      await db.migrate(KNOWLEDGE);
      const pgvector = await pgvectorSchema(db, "hamming_distance");
      if (pgvector) distance = `${pgvector}.hamming_distance(signs, $3::varbit)`;
    },
    async missing(partition, space, limit) {
      const beside = (operator: string): string =>
        `(SELECT passage FROM ${signs} WHERE part = $1 AND space ${operator} $2 ORDER BY space LIMIT $3)`;
      const rows = await db.query(`${beside("<")} UNION ALL ${beside(">")} LIMIT $3`, [partition, space, limit]);
      return rows.map(([number]) => Number(number));
    },
    async place(partition, space, rows) {
      await db.query(`SELECT ${db.table("knowledge_place")}($1, $2, $3, $4, $5)`, [
        partition,
        space,
        rows.map(({ number }) => number),
        rows.map((row) => row.signs && bitString(row.signs)),
        rows.map(({ bytes }) => bytes),
      ]);
    },
    async shortlist(partitions, space, wanted, limit) {
      const sql = `
        SELECT passage, encode(bytes, 'hex') FROM ${vectors} WHERE passage = ANY (ARRAY(
          SELECT passage FROM ${signs} WHERE part = ANY ($1) AND space = $2 AND signs IS NOT NULL ORDER BY ${distance} LIMIT $4
        ))`;
      const rows = await db.query(sql, [partitions, space, bitString(wanted), limit]);
      return rows.map(([number, bytes]) => ({ number: Number(number), bytes: Buffer.from(bytes as string, "hex") }));
    },
    // The server reuses the space in its own time.
    scrub: () => Promise.resolve(),
    close: () => db.close(),
  };
}

function documentsOn(db: PostgresDatabase): Documents {
  const documents = db.table("knowledge_documents");
  const replace = `SELECT ${db.table("knowledge_replace")}($1, $2, $3)`;
  return {
    async documents(partition, names) {
      const sql = `SELECT name, folder, stamp, hash FROM ${documents} WHERE part = $1 AND ($2::text[] IS NULL OR name = ANY ($2))`;
      return (await db.query(sql, [partition, names])).map(documentIn);
    },
    async replace(partition, document, passages) {
      await db.query(replace, [partition, JSON.stringify(document), JSON.stringify(passages)]);
    },
    async restamp(partition, { name, folder, stamp, hash }) {
      const sql = `UPDATE ${documents} SET folder = $1, stamp = $2 WHERE part = $3 AND name = $4 AND hash = $5`;
      await db.query(sql, [folder, stamp, partition, name, hash]);
    },
    async remove(partition, name) {
      const rows = await db.query(replace, [partition, JSON.stringify({ name, stamp: "", hash: "" }), null]);
      return rows[0]?.[0] === "t";
    },
    async passages(partitions, numbers) {
      const sql = `
        SELECT number, part, (SELECT name FROM ${documents} d WHERE d.number = document), page, heading, text
        FROM ${db.table("knowledge_passages")} WHERE number = ANY ($1) AND part = ANY ($2)`;
      return (await db.query(sql, [numbers, partitions])).map(passageIn);
    },
  };
}

function termsOn(db: PostgresDatabase): TermIndex<Tokenized> {
  return {
    statistics: statisticsIn(db, { partitions: "knowledge_partitions", key: "part", tokens: "knowledge_tokens" }),
    async postings(lookUps, limit) {
      const sql = `
        SELECT to_json(${db.table("knowledge_postings")}(query, $2))
        FROM unnest($1::tsquery[]) WITH ORDINALITY AS given (query, place) ORDER BY place`;
      return (await db.query(sql, [lookUps.map(tsqueryOf), limit])).map(([numbers]) => numbersIn(numbers));
    },
    async read(partitions, numbers) {
      const sql = `
        SELECT number, array_to_string(tsvector_to_array(tokens), ' ')
        FROM ${db.table("knowledge_passages")} WHERE number = ANY ($1) AND part = ANY ($2)`;
      const rows = await db.query(sql, [numbers, partitions]);
      return new Map(rows.map(([number, tokens]) => [Number(number), { terms: (tokens as string).split(" ") }]));
    },
  };
}
