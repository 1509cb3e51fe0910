import type { Database, Statement } from "better-sqlite3";

export const SIZE_STEP = 32;
/** JSON reads the same with spaces after it. */
const PADDING = " ";

/**
 * Holds all that must be erasable. Deleting or resizing a row makes SQLite move its neighbours, and stale copies of
 * those stay in the file even with `secure_delete`. So a slot is only ever appended, or overwritten at its own size.
 */
export class Slots {
  readonly #read: Statement<[number], Buffer>;
  readonly #append: Statement<[Buffer]>;
  readonly #overwrite: Statement<[Buffer, number]>;
  readonly #wipe: Statement<[number]>;
  readonly #takeFree: Statement<[number], number>;
  readonly #addFree: Statement<[number]>;

  constructor(db: Database) {
    this.#read = db.prepare<[number], Buffer>("SELECT bytes FROM tsmanus_memory_slots WHERE number = ?").pluck();
    this.#append = db.prepare("INSERT INTO tsmanus_memory_slots (bytes) VALUES (?)");
    this.#overwrite = db.prepare("UPDATE tsmanus_memory_slots SET bytes = ? WHERE number = ?");
    this.#wipe = db.prepare("UPDATE tsmanus_memory_slots SET bytes = zeroblob(length(bytes)) WHERE number = ?");
    this.#takeFree = db
      .prepare<[number], number>(`
        DELETE FROM tsmanus_memory_free_slots
        WHERE (size, slot) = (SELECT size, slot FROM tsmanus_memory_free_slots WHERE size = ? LIMIT 1) RETURNING slot`)
      .pluck();
    this.#addFree = db.prepare(`
      INSERT INTO tsmanus_memory_free_slots SELECT length(bytes), number FROM tsmanus_memory_slots WHERE number = ?`);
  }

  add(bytes: Buffer): number {
    const padded = Buffer.alloc(Math.ceil(bytes.length / SIZE_STEP) * SIZE_STEP, PADDING);
    bytes.copy(padded);
    const free = this.#takeFree.get(padded.length);
    if (free === undefined) return Number(this.#append.run(padded).lastInsertRowid);
    this.#overwrite.run(padded, free);
    return free;
  }

  /** With its padding. */
  read(slot: number): Buffer {
    return this.#read.get(slot) as Buffer;
  }

  wipe(slot: number): void {
    this.#wipe.run(slot);
    this.#addFree.run(slot);
  }
}
