import type { Database, Statement } from "better-sqlite3";
import type { Vector } from "../../../core/embedder.js";
import type { Memory } from "../../../core/memory.js";
import { keyOf } from "./schema.js";
import type { Shelf } from "./shelves.js";
import type { Slots } from "./slots.js";

/** A stored vector is a float that scales it to length 1, then a byte for each dimension. */
const HEADER = 4;
const PAGE = 1_000;

export interface Neighbour {
  readonly id: string;
  readonly score: number;
}

/** Vectors, searched exhaustively. Call each method inside a transaction. */
export class VectorRows {
  readonly #slots: Slots;
  readonly #missing: Statement<[{ shelf: number; space: string; limit: number }], number>;
  readonly #find: Statement<[Buffer, string], { number: number; vector_slot: number | null }>;
  readonly #set: Statement<[string, number | null, number]>;
  readonly #page: Statement<[number, string, number], [slot: number, bytes: Buffer]>;
  readonly #holder: Statement<[number, string, number], string>;

  constructor(db: Database, slots: Slots) {
    this.#slots = slots;
    this.#missing = db
      .prepare<[{ shelf: number; space: string; limit: number }], number>(`
        SELECT number FROM tsmanus_memories WHERE shelf = @shelf AND space < @space
        UNION ALL SELECT number FROM tsmanus_memories WHERE shelf = @shelf AND space > @space LIMIT @limit`)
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
  missing(shelves: readonly Shelf[], space: string, limit: number): number[] {
    return shelves.flatMap(({ number }) => this.#missing.all({ shelf: number, space, limit })).slice(0, limit);
  }

  put({ tenant, id }: Pick<Memory, "tenant" | "id">, space: string, vector: Vector | undefined): void {
    const row = this.#find.get(keyOf(tenant), id);
    if (!row) return;
    if (row.vector_slot !== null) this.#slots.wipe(row.vector_slot);
    this.#set.run(space, vector ? this.#slots.add(encode(vector)) : null, row.number);
  }

  /** Takes the page after the slot `after` into `best`, which stays sorted. Returns where the next page starts. */
  scan(
    shelf: Shelf,
    space: string,
    after: number,
    query: Float32Array,
    best: Neighbour[],
    limit: number,
  ): number | undefined {
    const page = this.#page.all(shelf.number, space, after);
    for (const [slot, bytes] of page) {
      const score = cosine(query, bytes);
      if (best.length === limit && score <= (best.at(-1) as Neighbour).score) continue;
      best.push({ id: this.#holder.get(shelf.number, space, slot) as string, score });
      best.sort((a, b) => b.score - a.score).splice(limit);
    }
    return page.length < PAGE ? undefined : page.at(-1)?.[0];
  }
}

export function unitVector(vector: Vector): Float32Array {
  const values = Float32Array.from(vector);
  const length = Math.hypot(...values) || 1;
  return values.map((value) => value / length);
}

function encode(vector: Vector): Buffer {
  const values = Array.from(vector);
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const steps = Int8Array.from(values, (value) => Math.round((127 * value) / largest));
  const header = Buffer.alloc(HEADER);
  header.writeFloatLE(1 / (Math.hypot(...steps) || 1));
  return Buffer.concat([header, new Uint8Array(steps.buffer)]);
}

function cosine(unit: Float32Array, bytes: Buffer): number {
  const steps = new Int8Array(bytes.buffer, bytes.byteOffset + HEADER, unit.length);
  let dot = 0;
  for (let i = 0; i < unit.length; i++) dot += (unit[i] as number) * (steps[i] as number);
  return dot * bytes.readFloatLE();
}
