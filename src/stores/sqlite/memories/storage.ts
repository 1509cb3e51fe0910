import { resolve } from "node:path";
import { setImmediate as yieldToLoop } from "node:timers/promises";
import type { Vector } from "../../../core/embedder.js";
import { TSManusError } from "../../../core/errors.js";
import type { Memory } from "../../../core/memory.js";
import type {
  MemoryAge,
  MemoryContents,
  MemoryFilter,
  MemoryIndex,
  MemoryMatch,
  MemoryPage,
  MemoryReader,
  MemoryStorage,
  MemoryVectors,
  StoredMemory,
} from "../../../core/memory-storage.js";
import { keyOf } from "../../memories/keys.js";
import { unitVector } from "../../memories/vectors.js";
import { paged } from "../../pages.js";
import { Connection, hasMemories } from "./connection.js";
import type { Neighbour } from "./vectors.js";

/** The most that are deleted in one transaction. Between two, the event loop and other writers have their turn. */
const DELETE_BATCH = 200;

class SqliteMemories implements MemoryStorage {
  readonly #path: string;
  #connection: Connection | undefined;

  readonly vectors: MemoryVectors = {
    missing: (reader, space, limit) =>
      this.#read(({ partitions, rows, vectors }) =>
        vectors.missing(partitions.visibleTo(reader), space, limit).map((number) => rows.read(number).memory),
      ),
    put: (memory, space, vector) => this.#write(({ vectors }) => vectors.put(memory, space, vector)),
    search: (reader, space, vector, limit) => this.#nearest(reader, space, vector, limit),
  };

  readonly contents: MemoryContents = {
    all: () => this.#all(),
    restore: (memories) =>
      this.#write(({ rows, vectors }) => {
        for (const { memory, index, space, vector } of memories) {
          const isNew = rows.upsert(memory, index, undefined) === memory;
          if (isNew && space !== undefined) vectors.put(memory, space, vector);
        }
      }),
  };

  constructor(path: string) {
    this.#path = path;
  }

  upsert(memory: Memory, index: MemoryIndex): Promise<Memory | undefined> {
    return this.#write(({ rows }) => rows.upsert(memory, index, memory.replaces));
  }

  search(reader: MemoryReader, terms: readonly string[], limit: number): Promise<MemoryMatch[]> {
    return this.#read(({ partitions, text }) => text.search(partitions.visibleTo(reader), terms, limit));
  }

  list(page: MemoryPage): Promise<Memory[]> {
    return this.#read(({ rows }) => rows.list(page));
  }

  async delete(filter: MemoryFilter | MemoryAge, idempotencyKey?: string): Promise<number> {
    const key = idempotencyKey === undefined ? undefined : keyOf(idempotencyKey);
    let total = 0;
    for (let more = true; more; await yieldToLoop()) {
      [total, more] = await this.#write(({ rows, deletedBy, noteDeletion }): [number, boolean] => {
        const earlier = key && total === 0 ? deletedBy.get(key) : undefined;
        if (earlier) return [earlier, false];
        const count = rows.remove(filter, DELETE_BATCH);
        if (key && count > 0) noteDeletion.run(key, total + count);
        return [total + count, count > 0];
      });
    }
    // A long reader must not make `forget` fail. The next delete empties the log instead.
    if ("id" in filter && filter.id !== undefined) this.#open().tryEmptyLog();
    else await this.#open().emptyLog();
    return total;
  }

  async close(): Promise<void> {
    this.#connection?.close();
    this.#connection = undefined;
  }

  async *#all(): AsyncGenerator<StoredMemory> {
    if (!this.#connection && !hasMemories(this.#path)) return;
    const pageAfter = (last?: { number: number }): Promise<(StoredMemory & { number: number })[]> =>
      this.#read(({ rows, vectors }) =>
        rows.after(last?.number ?? 0).map(({ number, space, vector_slot: slot }) => ({
          number,
          memory: rows.read(number).memory,
          space: space || undefined,
          vector: slot === null ? undefined : vectors.read(slot),
        })),
      );
    for await (const { number, ...stored } of paged(pageAfter)) yield stored;
  }

  async #nearest(reader: MemoryReader, space: string, vector: Vector, limit: number): Promise<MemoryMatch[]> {
    const query = unitVector(vector);
    const best: Neighbour[] = [];
    for (const partition of await this.#read(({ partitions }) => partitions.visibleTo(reader))) {
      for (let after: number | undefined = 0; after !== undefined; await yieldToLoop()) {
        const from: number = after;
        after = await this.#read(({ vectors }) => vectors.scan(partition, space, from, query, best, limit));
      }
    }
    const { tenant, user: visibleTo } = reader;
    return this.#read(({ rows }) =>
      best.flatMap(({ id, score }) =>
        rows.list({ tenant, visibleTo, id, limit: 1 }).map((memory) => ({ memory, score })),
      ),
    );
  }

  #open(): Connection {
    this.#connection ??= new Connection(this.#path);
    return this.#connection;
  }

  async #read<T>(work: (connection: Connection) => T): Promise<T> {
    const connection = this.#open();
    return connection.transact("deferred", () => work(connection));
  }

  async #write<T>(work: (connection: Connection) => T): Promise<T> {
    const connection = this.#open();
    return connection.transact("immediate", () => work(connection));
  }
}

/** Memories in a SQLite file, which may be the journal's or the host's own. It is opened or created on first use. */
export function sqliteMemoryStorage(path: string): MemoryStorage {
  if (typeof path !== "string" || !path) {
    throw new TSManusError("invalid_config", "sqliteMemoryStorage needs a file's path.");
  }
  return new SqliteMemories(path === ":memory:" ? path : resolve(path));
}
