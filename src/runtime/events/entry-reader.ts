import type { Entry } from "../../core/entries.js";
import { charsOf } from "../../core/json-size.js";
import { pace } from "../../core/pace.js";
import type { SessionKey, Store } from "../../core/store.js";

const FIRST_PAGE = 16;
const LARGEST_PAGE = 256;
const HELD_CHARS = 256_000;

/** Reads a session for a watcher who may stall for any time, and so holds little that the watcher has not taken. */
export class EntryReader {
  readonly #store: Store;
  readonly #session: SessionKey;
  #limit = FIRST_PAGE;

  constructor(store: Store, session: SessionKey) {
    this.#store = store;
    this.#session = session;
  }

  /** Some of the entries above `after` and up to `until`; none only if there are none. Only the first can be large. */
  async page(after: number, until: number): Promise<Entry[]> {
    await pace();
    const entries = await this.#store.read(this.#session, after, Math.min(this.#limit, until - after));
    let chars = 0;
    const overAt = entries.findIndex((entry, index) => {
      chars += charsOf(entry);
      return index > 0 && chars > HELD_CHARS;
    });
    // What is cut off is read again, so the next page asks for no more than fitted.
    this.#limit = overAt === -1 ? Math.min(2 * this.#limit, LARGEST_PAGE) : overAt;
    return overAt === -1 ? entries : entries.slice(0, overAt);
  }
}
