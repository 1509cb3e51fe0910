import type { Database, Statement } from "better-sqlite3";
import type { MemoryMatch } from "../../../core/memory-storage.js";
import type { MemoryRows } from "./rows.js";
import { type Shelf, tokenOf } from "./shelves.js";

/** The newest memories that are read for one term, or for one pair of terms. */
const POSTINGS = 500;
/** The rarest terms find the candidates, one bit each. All terms count in the final score. */
const FINDING_TERMS = 30;
/** The rarest terms that are also looked up in pairs, which finds old memories whose words are all common. */
const COMBINED_TERMS = 4;
const CANDIDATES = 120;
const BM25_K1 = 1.2;
const BM25_B = 0.5;

interface Postings {
  readonly token: string;
  readonly numbers: readonly number[];
}

interface Term {
  readonly text: string;
  readonly weight: number;
  /** One for each shelf. */
  readonly postings: readonly Postings[];
}

/** BM25 with bounded work. FTS5's own `bm25()` visits every memory that has any of the terms. */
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

  search(shelves: readonly Shelf[], texts: readonly string[], limit: number): MemoryMatch[] {
    const size = sum(shelves.map((shelf) => shelf.size));
    const meanLength = sum(shelves.map((shelf) => shelf.terms)) / size;
    const terms = texts.flatMap((text) => this.#lookUp(shelves, size, text) ?? []).sort((a, b) => b.weight - a.weight);
    const weights = new Map(terms.map(({ text, weight }) => [text, weight]));
    return this.#candidates(terms.slice(0, FINDING_TERMS), Math.max(limit, CANDIDATES))
      .map((number) => {
        const { memory, terms: own } = this.#rows.read(number);
        const damping = (BM25_K1 + 1) / (1 + BM25_K1 * (1 - BM25_B + (BM25_B * own.length) / meanLength));
        return { memory, score: damping * sum(own.map((term) => weights.get(term) ?? 0)) };
      })
      .sort((a, b) => b.score - a.score || b.memory.at - a.memory.at)
      .slice(0, limit);
  }

  #lookUp(shelves: readonly Shelf[], size: number, text: string): Term | undefined {
    let frequency = 0;
    const postings = shelves.map((shelf) => {
      const token = tokenOf(shelf, text);
      const numbers = this.#match(token);
      frequency += this.#frequency(shelf, numbers);
      return { token, numbers };
    });
    if (frequency === 0) return undefined;
    return { text, postings, weight: Math.log(1 + (size - frequency + 0.5) / (frequency + 0.5)) };
  }

  /** Where the list was cut, the older memories are taken to have the term as often as the newer. */
  #frequency(shelf: Shelf, numbers: readonly number[]): number {
    if (numbers.length < POSTINGS) return numbers.length;
    const span = shelf.added - (this.#place.get(numbers.at(-1) as number) as number) + 1;
    return Math.min(shelf.size, (POSTINGS * shelf.added) / span);
  }

  /** The memories that are known to have the weightiest terms. */
  #candidates(terms: readonly Term[], count: number): number[] {
    const known = new Map<number, number>();
    function note(numbers: readonly number[], bits: number): void {
      for (const number of numbers) known.set(number, (known.get(number) ?? 0) | bits);
    }
    for (const [bit, term] of terms.entries()) for (const { numbers } of term.postings) note(numbers, 1 << bit);
    for (const group of pairsBelow(Math.min(terms.length, COMBINED_TERMS))) {
      note(this.#together(group.map((bit) => terms[bit] as Term)), sum(group.map((bit) => 1 << bit)));
    }

    const alike = new Map<number, number[]>();
    for (const [number, bits] of known) {
      const numbers = alike.get(bits);
      if (numbers) numbers.push(number);
      else alike.set(bits, [number]);
    }
    const groups = [...alike]
      .map(([bits, numbers]) => ({ numbers, weight: sum(terms.map((term, bit) => ((bits >> bit) & 1) * term.weight)) }))
      .sort((a, b) => b.weight - a.weight);
    const best: number[] = [];
    for (const { numbers } of groups) if (best.length < count) best.push(...numbers.slice(0, count - best.length));
    return best;
  }

  /** Memories with all the terms, on the shelves where the terms' own lists may have missed some. */
  #together(terms: readonly Term[]): number[] {
    return (terms[0] as Term).postings.flatMap((_first, shelf) => {
      const lists = terms.map((term) => term.postings[shelf] as Postings);
      const lengths = lists.map(({ numbers }) => numbers.length);
      if (lengths.includes(0) || !lengths.includes(POSTINGS)) return [];
      return this.#match(lists.map(({ token }) => token).join(" AND "));
    });
  }

  #match(expression: string): number[] {
    return JSON.parse(this.#newest.get(expression) as string) as number[];
  }
}

function pairsBelow(count: number): number[][] {
  const all = Array.from({ length: count }, (_item, index) => index);
  return all.flatMap((first) => all.slice(first + 1).map((second) => [first, second]));
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
