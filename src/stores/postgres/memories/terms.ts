import type { LookUp, TermIndex, Tokenized } from "../../memories/term-search.js";
import type { PostgresDatabase } from "../database.js";

interface CountTables {
  /** Has `size` and `terms`, by the column `key`. */
  readonly partitions: string;
  readonly key: string;
  /** Has `frequency`, by `token`. */
  readonly tokens: string;
}

export function numbersIn(column: unknown): number[] {
  return JSON.parse(column as string);
}

export function tsqueryOf({ tokens }: LookUp): string {
  return tokens.map((token) => `'${token}'`).join(" & ");
}

export function statisticsIn(db: PostgresDatabase, tables: CountTables): TermIndex<Tokenized>["statistics"] {
  const inOrder = (column: string, table: string, key: string, list: string): string => `(
    SELECT coalesce(json_agg(coalesce((SELECT ${column} FROM ${db.table(table)} WHERE ${key} = wanted), 0) ORDER BY place), '[]')
    FROM unnest(${list}::text[]) WITH ORDINALITY AS given (wanted, place))`;
  const sql = `SELECT ${[
    inOrder("size", tables.partitions, tables.key, "$1"),
    inOrder("terms", tables.partitions, tables.key, "$1"),
    inOrder("frequency", tables.tokens, "token", "$2"),
  ].join()}`;
  return async (partitions, tokens) => {
    const [row = []] = await db.query(sql, [partitions, tokens.flat()]);
    const [sizes = [], terms = [], frequencies = []] = row.map(numbersIn);
    return { partitions: sizes.map((size, place) => ({ size, terms: terms[place] as number })), frequencies };
  };
}
