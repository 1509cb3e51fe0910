import type { Database, Statement } from "better-sqlite3";
import type { MemoryMatch } from "../../../core/memory-storage.js";
import {
  candidatesOf,
  groupsOf,
  isWorthLookingUp,
  POSTINGS,
  ranked,
  rarest,
  weightOf,
} from "../../memories/ranking.js";
import { type Partition, tokenOf } from "./partitions.js";
import type { MemoryRows } from "./rows.js";

interface Postings {
  readonly token: string;
  readonly numbers: readonly number[];
}

interface Term {
  readonly text: string;
  readonly weight: number;
  /** One for each partition. */
  readonly postings: readonly Postings[];
}

/** FTS5 only finds the memories. Its own `bm25()` would visit every one that has any of the terms. */
export class TextSearch {
  readonly #rows: MemoryRows;
  readonly #newest: Statement<[string], string>;
  readonly #place: Statement<[number], number>;

  constructor(db: Database, rows: MemoryRows) {
    this.#rows = rows;
    this.#newest = db
      .prepare<[string], string>(`
        SELECT json_group_array(rowid) FROM (
          SELECT rowid FROM tsmanus_memory_terms WHERE tsmanus_memory_terms MATCH ? ORDER BY rowid DESC LIMIT ${POSTINGS}
        )`)
      .pluck();
    this.#place = db.prepare<[number], number>("SELECT place FROM tsmanus_memories WHERE number = ?").pluck();
  }

  search(partitions: readonly Partition[], texts: readonly string[], limit: number): MemoryMatch[] {
    const terms = texts.flatMap((text) => this.#lookUp(partitions, text) ?? []);
    const finding = rarest(terms);
    const findings = groupsOf(finding).flatMap(({ terms: group, bits }) =>
      partitions.map((_partition, place) => ({
        bits,
        numbers: this.#withAll(group.map((term) => term.postings[place] as Postings)),
      })),
    );
    const candidates = candidatesOf(finding, findings, limit).map((number) => this.#rows.read(number));
    return ranked(candidates, new Map(terms.map(({ text, weight }) => [text, weight])), partitions, limit);
  }

  #lookUp(partitions: readonly Partition[], text: string): Term | undefined {
    let frequency = 0;
    const postings = partitions.map((partition) => {
      const token = tokenOf(partition, text);
      const numbers = this.#match(token);
      frequency += this.#frequency(partition, numbers);
      return { token, numbers };
    });
    return frequency > 0 ? { text, postings, weight: weightOf(frequency, partitions) } : undefined;
  }

  /** Where the list was cut, the older memories are taken to have the term as often as the newer. */
  #frequency(partition: Partition, numbers: readonly number[]): number {
    if (numbers.length < POSTINGS) return numbers.length;
    const span = partition.added - (this.#place.get(numbers.at(-1) as number) as number) + 1;
    return Math.min(partition.size, (POSTINGS * partition.added) / span);
  }

  #withAll(lists: readonly Postings[]): readonly number[] {
    if (lists.length === 1) return (lists[0] as Postings).numbers;
    if (!isWorthLookingUp(lists.map(({ numbers }) => numbers.length))) return [];
    return this.#match(lists.map(({ token }) => token).join(" AND "));
  }

  #match(expression: string): number[] {
    return JSON.parse(this.#newest.get(expression) as string) as number[];
  }
}
