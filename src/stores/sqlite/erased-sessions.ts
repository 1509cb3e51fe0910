import type { Database, Statement } from "better-sqlite3";
import { pace } from "../../core/pace.js";

/** SQL for the `tenant` of an erased session's row. No text equals a blob. */
export const ERASED = "X''";

/** The most that one transaction wipes, though always one entry. */
const BATCH_ROWS = 500;
const BATCH_BYTES = 2_000_000;

const OF_SESSION = "place > @number << 32 AND place < (@number + 1) << 32";

/**
 * A session of any size is erased at once, by taking its name from its row. Its entries are wiped afterwards, a batch
 * at a time. The row goes last, so that after a crash it tells what is left to do.
 */
export class ErasedSessions {
  readonly #db: Database;
  readonly #mark: Statement<[number]>;
  readonly #list: Statement<[], number>;
  readonly #sizes: Statement<[{ number: number }], [seq: number, bytes: number]>;
  readonly #wipe: Statement<[{ number: number; seq: number }]>;
  readonly #drop: Statement<[string]>;
  readonly #isErased: Statement<[number]>;

  constructor(db: Database) {
    this.#db = db;
    this.#mark = db.prepare(`UPDATE tsmanus_sessions SET tenant = ${ERASED}, id = number WHERE number = ?`);
    this.#list = db.prepare<[], number>(`SELECT number FROM tsmanus_sessions WHERE tenant = ${ERASED}`).pluck();
    this.#isErased = db.prepare(`SELECT 1 FROM tsmanus_sessions WHERE number = ? AND tenant = ${ERASED}`);
    this.#sizes = db
      .prepare<[{ number: number }], [number, number]>(`
        SELECT place & 0xffffffff, octet_length(text) FROM tsmanus_entry_slots CROSS JOIN tsmanus_slots ON number = slot
        WHERE ${OF_SESSION} ORDER BY place LIMIT ${BATCH_ROWS}`)
      .raw();
    this.#wipe = db.prepare(
      "DELETE FROM tsmanus_entry_slots WHERE place > @number << 32 AND place <= (@number << 32) | @seq",
    );
    this.#drop = db.prepare(`
      DELETE FROM tsmanus_sessions WHERE number IN (SELECT value FROM json_each(?)) AND +tenant = ${ERASED}
        AND NOT EXISTS (SELECT 1 FROM tsmanus_entry_slots WHERE place > number << 32 AND place < (number + 1) << 32)`);
  }

  get needsScrub(): boolean {
    return this.#list.get() !== undefined;
  }

  /** Call it inside a transaction. Most sessions are wiped whole by it. */
  add(number: number): void {
    this.#mark.run(number);
    this.#wipeBatch(number);
  }

  /** Wipes what is left, and empties the write-ahead log, which holds earlier versions of each page. */
  async scrub(): Promise<void> {
    const numbers = this.#list.all();
    // Another scrub may have dropped the row meanwhile, and a new session taken its number.
    const wipeBatch = this.#db.transaction((number: number) => this.#isErased.get(number) && this.#wipeBatch(number));
    for (const number of numbers) {
      do await pace();
      while (this.#sizes.get({ number }) && wipeBatch.immediate(number));
    }
    const isBusy = this.#db.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    if (isBusy)
      throw new Error("another connection keeps the write-ahead log, with the erased text, from being emptied");
    for (let from = 0; from < numbers.length; from += BATCH_ROWS) {
      this.#drop.run(JSON.stringify(numbers.slice(from, from + BATCH_ROWS)));
      await pace();
    }
  }

  /** False if there was nothing to wipe. */
  #wipeBatch(number: number): boolean {
    let [last, total] = [0, 0];
    for (const [seq, bytes] of this.#sizes.iterate({ number })) {
      [last, total] = [seq, total + bytes];
      if (total > BATCH_BYTES) break;
    }
    return this.#wipe.run({ number, seq: last }).changes > 0;
  }
}
