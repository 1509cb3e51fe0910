import { hash, randomBytes } from "node:crypto";
import type { Database, Statement } from "better-sqlite3";
import type { Memory } from "../../../core/memory.js";
import type { MemoryReader } from "../../../core/memory-storage.js";
import { partitionOf, partitionsOf } from "../../memories/keys.js";
import type { Slots } from "./slots.js";

/** Memories with the same readers. A search never touches another partition's terms or statistics. */
export interface Partition {
  readonly number: number;
  readonly salt: string;
  readonly saltSlot: number;
  /** The memories that it holds, and their terms together. */
  readonly size: number;
  readonly terms: number;
  /** The memories that it has ever held. Each one's `place` is this count when it came. */
  readonly added: number;
}

const SELECT = `
  SELECT s.number, CAST(bytes AS TEXT) AS salt, salt_slot AS saltSlot, size, terms, added
  FROM tsmanus_memory_shelves s JOIN tsmanus_memory_slots ON tsmanus_memory_slots.number = salt_slot`;

/** A term as the index knows it. It is never query syntax, and it means nothing once the partition's salt is wiped. */
export function tokenOf(partition: Partition, term: string): string {
  return hash("sha256", partition.salt + term).slice(0, 16);
}

export class Partitions {
  readonly #slots: Slots;
  readonly #byKey: Statement<[Buffer], Partition>;
  readonly #byNumber: Statement<[number], Partition>;
  readonly #add: Statement<[Buffer, number]>;
  readonly #count: Statement<[number, number, number, number]>;
  readonly #remove: Statement<[number]>;

  constructor(db: Database, slots: Slots) {
    this.#slots = slots;
    this.#byKey = db.prepare(`${SELECT} WHERE key = ?`);
    this.#byNumber = db.prepare(`${SELECT} WHERE s.number = ?`);
    this.#add = db.prepare("INSERT INTO tsmanus_memory_shelves (key, salt_slot) VALUES (?, ?)");
    this.#count = db.prepare(`
      UPDATE tsmanus_memory_shelves SET size = size + ?, terms = terms + ?, added = added + ? WHERE number = ?`);
    this.#remove = db.prepare("DELETE FROM tsmanus_memory_shelves WHERE number = ?");
  }

  get(number: number): Partition {
    return this.#byNumber.get(number) as Partition;
  }

  visibleTo(reader: MemoryReader): Partition[] {
    return partitionsOf(reader).flatMap((key) => this.#byKey.get(key) ?? []);
  }

  find(memory: Memory): Partition | undefined {
    return this.#byKey.get(partitionOf(memory));
  }

  create(memory: Memory): Partition {
    const salt = this.#slots.add(Buffer.from(randomBytes(16).toString("hex")));
    return this.get(Number(this.#add.run(partitionOf(memory), salt).lastInsertRowid));
  }

  countIn(partition: Partition, terms: number): void {
    this.#count.run(1, terms, 1, partition.number);
  }

  /** A partition goes with its last memory. */
  countOut(partition: Partition, terms: number): void {
    if (partition.size > 1) return void this.#count.run(-1, -terms, 0, partition.number);
    this.#remove.run(partition.number);
    this.#slots.wipe(partition.saltSlot);
  }
}
