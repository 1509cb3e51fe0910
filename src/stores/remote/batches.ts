import type { AppendOutcome } from "../../core/store.js";
import type { Backend } from "./backend.js";
import { kindOf } from "./failures.js";
import { sizeOf, type Write } from "./writes.js";

/** While these are under way, the next batch grows. With two, one slow batch does not hold up all runs. */
const MAX_UNDER_WAY = 2;
/** PostgreSQL's lock table has room for 64 locks a connection. */
const MAX_WRITES = 64;
/** A larger write goes alone. */
const MAX_CHARS = 1_000_000;

type Result = AppendOutcome | Error;

/** How many of the first writes make one batch. */
function batchLength(writes: readonly Write[]): number {
  let chars = 0;
  const tooMuch = writes.slice(0, MAX_WRITES).findIndex((write) => {
    chars += sizeOf(write);
    return chars > MAX_CHARS;
  });
  return tooMuch < 0 ? Math.min(writes.length, MAX_WRITES) : Math.max(tooMuch, 1);
}

/** Group commit: the writes of all runs that are ready share a round trip, a transaction and a flush. */
export class Batches {
  readonly #backend: Backend;
  readonly #writes: Write[] = [];
  readonly #waiters: ((result: Result) => void)[] = [];
  #underWay = 0;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  add(write: Write): Promise<AppendOutcome> {
    return new Promise((resolve, reject) => {
      this.#waiters.push((result) => (typeof result === "string" ? resolve(result) : reject(result)));
      if (this.#writes.push(write) === 1) setImmediate(() => this.#start());
    });
  }

  /** For writes whose order matters. */
  async inOrder(writes: readonly Write[]): Promise<void> {
    for (const rest = [...writes]; rest.length > 0; ) {
      const results = await this.#send(rest.splice(0, batchLength(rest)));
      for (const result of results) if (typeof result !== "string") throw result;
    }
  }

  #start(): void {
    while (this.#underWay < MAX_UNDER_WAY && this.#writes.length > 0) {
      const length = batchLength(this.#writes);
      const waiters = this.#waiters.splice(0, length);
      this.#underWay++;
      void this.#send(this.#writes.splice(0, length)).then((results) => {
        this.#underWay--;
        for (const [index, waiter] of waiters.entries()) waiter(results[index] as Result);
        if (this.#writes.length > 0) setImmediate(() => this.#start());
      });
    }
  }

  /** A batch that the server rolled back is halved until the write at fault stands alone. */
  async #send(writes: readonly Write[]): Promise<Result[]> {
    try {
      return await this.#backend.write(writes);
    } catch (error) {
      const kind = kindOf(error);
      if (writes.length === 1 || (kind !== "contention" && kind !== "refusal")) return writes.map(() => error as Error);
      const half = writes.length >> 1;
      return [...(await this.#send(writes.slice(0, half))), ...(await this.#send(writes.slice(half)))];
    }
  }
}
