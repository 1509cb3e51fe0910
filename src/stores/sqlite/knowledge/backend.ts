import { TSManusError } from "../../../core/errors.js";
import type { KnowledgeBackend } from "../../knowledge/backend.js";
import { documentIn, passageIn } from "../../knowledge/rows.js";
import type { TermIndex, Tokenized } from "../../memories/term-search.js";
import { openDatabase } from "../open.js";
import { KNOWLEDGE } from "./schema.js";
import { SqliteThread, type Statement } from "./thread.js";

const LIST = "(SELECT value FROM json_each(?))";
const DOCUMENT = "(SELECT number FROM tsmanus_knowledge_documents WHERE part = ? AND name = ?)";

type Documents = Pick<KnowledgeBackend, "documents" | "replace" | "restamp" | "remove" | "passages">;
type Vectors = Pick<KnowledgeBackend, "missing" | "place" | "shortlist">;

/** Documents in a SQLite file. With three threads, a search waits for no write, and its two halves overlap. */
export function sqliteKnowledge(path: string): KnowledgeBackend {
  const writer = new SqliteThread(path, "write");
  const reader = new SqliteThread(path, "read");
  const scanner = new SqliteThread(path, "scan");
  return {
    ...documentsOn(writer, reader),
    ...termsOn(reader),
    ...vectorsOn(writer, scanner),
    async open() {
      openDatabase(path, KNOWLEDGE).close();
    },
    async scrub() {
      // The index keeps deleted tokens until its parts are merged, and the log keeps earlier versions of each page.
      await writer.query("INSERT INTO tsmanus_knowledge_terms (tsmanus_knowledge_terms) VALUES ('optimize')");
      const [rows] = await writer.run([["PRAGMA wal_checkpoint(TRUNCATE)"]], "none");
      if (rows?.[0]?.[0] === 0) return;
      const problem = `The documents are deleted, but ${path} may still hold their bytes`;
      const advice = "Another connection keeps a transaction open. Erase again when it has ended.";
      throw new TSManusError("store_error", `${problem}. ${advice}`, { retryable: true });
    },
    async close() {
      for (const thread of [scanner, reader, writer]) await thread.close();
    },
  };
}

function documentsOn(writer: SqliteThread, reader: SqliteThread): Documents {
  return {
    async documents(partition, names) {
      const all = "SELECT name, folder, stamp, hash FROM tsmanus_knowledge_documents WHERE part = ?";
      const rows = names
        ? reader.query(`${all} AND name IN ${LIST}`, partition, JSON.stringify(names))
        : reader.query(all, partition);
      return (await rows).map(documentIn);
    },
    async replace(partition, { name, folder, stamp, hash }, passages) {
      const upsert = `
        INSERT INTO tsmanus_knowledge_documents (part, name, folder, stamp, hash) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET folder = excluded.folder, stamp = excluded.stamp, hash = excluded.hash`;
      const drop = `DELETE FROM tsmanus_knowledge_passages WHERE document = ${DOCUMENT} AND key NOT IN ${LIST}`;
      const add = `
        INSERT INTO tsmanus_knowledge_passages (part, document, key, page, heading, text, tokens)
        SELECT ?, ${DOCUMENT}, value->>'key', value->>'page', value->>'heading', value->>'text', value->'tokens'
        FROM jsonb_each(?) WHERE true ON CONFLICT (document, key) DO NOTHING`;
      await writer.run([
        [upsert, partition, name, folder, stamp, hash],
        [drop, partition, name, JSON.stringify(passages.map(({ key }) => key))],
        [add, partition, partition, name, JSON.stringify(passages)],
      ]);
    },
    async restamp(partition, { name, folder, stamp, hash }) {
      const sql =
        "UPDATE tsmanus_knowledge_documents SET folder = ?, stamp = ? WHERE part = ? AND name = ? AND hash = ?";
      await writer.query(sql, folder, stamp, partition, name, hash);
    },
    async remove(partition, name) {
      const sql = "DELETE FROM tsmanus_knowledge_documents WHERE part = ? AND name = ? RETURNING 1";
      return (await writer.query(sql, partition, name)).length > 0;
    },
    async passages(partitions, numbers) {
      const sql = `
        SELECT p.number, p.part, name, page, heading, text
        FROM tsmanus_knowledge_passages p CROSS JOIN tsmanus_knowledge_documents d ON d.number = document
        WHERE p.number IN ${LIST} AND p.part IN ${LIST}`;
      return (await reader.query(sql, JSON.stringify(numbers), JSON.stringify(partitions))).map(passageIn);
    },
  };
}

function termsOn(reader: SqliteThread): TermIndex<Tokenized> {
  return {
    async statistics(partitions, tokens) {
      const inOrder = (columns: string, table: string, key: string): string =>
        `SELECT ${columns} FROM json_each(?) given LEFT JOIN ${table} ON ${key} = given.value ORDER BY given.key`;
      const [extents = [], frequencies = []] = await reader.run([
        [inOrder("size, terms", "tsmanus_knowledge_partitions", "part"), JSON.stringify(partitions)],
        [inOrder("frequency", "tsmanus_knowledge_tokens", "token"), JSON.stringify(tokens.flat())],
      ]);
      return {
        partitions: extents.map(([size, terms]) => ({ size: Number(size), terms: Number(terms) })),
        frequencies: frequencies.map(([frequency]) => Number(frequency)),
      };
    },
    async postings(lookUps, limit) {
      const sql = "SELECT json_group_array(rowid) FROM (SELECT rowid FROM tsmanus_knowledge_terms(?) LIMIT ?)";
      const results = await reader.run(
        lookUps.map(({ tokens }) => [sql, tokens.map((token) => `"${token}"`).join(" AND "), limit]),
      );
      return results.map((rows) => JSON.parse(rows[0]?.[0] as string));
    },
    async read(partitions, numbers) {
      const sql = `SELECT number, tokens FROM tsmanus_knowledge_passages WHERE number IN ${LIST} AND part IN ${LIST}`;
      const rows = await reader.query(sql, JSON.stringify(numbers), JSON.stringify(partitions));
      return new Map(rows.map(([number, tokens]) => [number as number, { terms: JSON.parse(tokens as string) }]));
    },
  };
}

function vectorsOn(writer: SqliteThread, scanner: SqliteThread): Vectors {
  return {
    async missing(partition, space, limit) {
      const beside = (operator: string): string =>
        `SELECT passage FROM tsmanus_knowledge_signs WHERE part = @partition AND space ${operator} @space`;
      const sql = `${beside("<")} UNION ALL ${beside(">")} LIMIT @limit`;
      return (await writer.query(sql, { partition, space, limit })).map(([number]) => number as number);
    },
    async place(_partition, space, vectors) {
      const setSigns = "UPDATE tsmanus_knowledge_signs SET space = ?, signs = ? WHERE passage = ?";
      const setBytes =
        "REPLACE INTO tsmanus_knowledge_vectors SELECT passage, ? FROM tsmanus_knowledge_signs WHERE passage = ?";
      await writer.run(
        vectors.flatMap(({ number, bytes, signs }): Statement[] => [
          [setSigns, space, signs, number],
          [setBytes, bytes, number],
        ]),
      );
    },
    async shortlist(partitions, space, signs, limit) {
      const sql = `
        SELECT passage, bytes FROM tsmanus_knowledge_vectors WHERE passage IN (
          SELECT passage FROM tsmanus_knowledge_signs WHERE part IN ${LIST} AND space = ? AND signs IS NOT NULL
          ORDER BY vec_distance_hamming(vec_bit(signs), vec_bit(?)) LIMIT ?
        )`;
      const rows = (await scanner.query(sql, JSON.stringify(partitions), space, signs, limit)) as [
        number,
        Uint8Array,
      ][];
      // A Buffer crosses between threads as a plain array of bytes.
      return rows.map(([number, bytes]) => ({
        number,
        bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
      }));
    },
  };
}
