import type { Database, Statement } from "better-sqlite3";
import type { Vector } from "../../../core/embedder.js";
import type { Memory } from "../../../core/memory.js";
import { keyOf } from "../../memories/keys.js";
import { cosine, encode, HEADER, scaleOf, stepsOf } from "../../memories/vectors.js";
import type { Partition } from "./partitions.js";
import { SIZE_STEP, type Slots } from "./slots.js";

const PAGE = 1_000;

export interface Neighbour {
  readonly id: string;
  readonly score: number;
}

/** Vectors, searched exhaustively. Call each method inside a transaction. */
export class VectorRows {
  readonly #slots: Slots;
  readonly #missing: Statement<[{ partition: number; space: string; limit: number }], number>;
  readonly #find: Statement<[Buffer, string], { number: number; vector_slot: number | null }>;
  readonly #set: Statement<[string, number | null, number]>;
  readonly #page: Statement<[number, string, number], [slot: number, bytes: Buffer]>;
  readonly #holder: Statement<[number, string, number], string>;

  constructor(db: Database, slots: Slots) {
    this.#slots = slots;
    this.#missing = db
      .prepare<[{ partition: number; space: string; limit: number }], number>(`
        SELECT number FROM tsmanus_memories WHERE shelf = @partition AND space < @space
        UNION ALL SELECT number FROM tsmanus_memories WHERE shelf = @partition AND space > @space LIMIT @limit`)
      .pluck();
    this.#find = db.prepare("SELECT number, vector_slot FROM tsmanus_memories WHERE tenant = ? AND id = ?");
    this.#set = db.prepare("UPDATE tsmanus_memories SET space = ?, vector_slot = ? WHERE number = ?");
    this.#page = db
      .prepare<[number, string, number], [number, Buffer]>(`
        SELECT vector_slot, bytes FROM tsmanus_memories JOIN tsmanus_memory_slots s ON s.number = vector_slot
        WHERE shelf = ? AND space = ? AND vector_slot > ? ORDER BY vector_slot LIMIT ${PAGE}`)
      .raw();
    this.#holder = db
      .prepare<[number, string, number], string>(
        "SELECT id FROM tsmanus_memories WHERE shelf = ? AND space = ? AND vector_slot = ?",
      )
      .pluck();
  }

  /** Row numbers. */
  missing(partitions: readonly Partition[], space: string, limit: number): number[] {
    return partitions.flatMap(({ number }) => this.#missing.all({ partition: number, space, limit })).slice(0, limit);
  }

  put({ tenant, id }: Pick<Memory, "tenant" | "id">, space: string, vector: Vector | undefined): void {
    const row = this.#find.get(keyOf(tenant), id);
    if (!row) return;
    if (row.vector_slot !== null) this.#slots.wipe(row.vector_slot);
    this.#set.run(space, vector ? this.#slots.add(encode(vector)) : null, row.number);
  }

  /** A slot does not know where its padding begins, but only one length gives the scale in the header. */
  read(slot: number): Int8Array {
    const bytes = this.#slots.read(slot);
    const padded = stepsOf(bytes);
    const shortest = Math.max(0, bytes.length - SIZE_STEP + 1 - HEADER);
    for (let length = padded.length; length > shortest; length--) {
      if (scaleOf(padded.subarray(0, length)) === bytes.readFloatLE()) return padded.subarray(0, length);
    }
    return padded.subarray(0, shortest);
  }

  /** Takes the page after the slot `after` into `best`, which stays sorted. Returns where the next page starts. */
  scan(
    partition: Partition,
    space: string,
    after: number,
    query: Float32Array,
    best: Neighbour[],
    limit: number,
  ): number | undefined {
    const page = this.#page.all(partition.number, space, after);
    for (const [slot, bytes] of page) {
      const score = cosine(query, bytes);
      if (best.length === limit && score <= (best.at(-1) as Neighbour).score) continue;
      best.push({ id: this.#holder.get(partition.number, space, slot) as string, score });
      best.sort((a, b) => b.score - a.score).splice(limit);
    }
    return page.length < PAGE ? undefined : page.at(-1)?.[0];
  }
}
