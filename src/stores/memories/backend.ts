import type { Memory } from "../../core/memory.js";
import type { Content } from "./ranking.js";
import type { TermIndex } from "./term-search.js";

/** The sets that a memory belongs to. Each is a hash, in hexadecimal. */
export interface Scopes {
  /** Of the tenant and the id, so one memory's alone. */
  readonly key: string;
  readonly session: string;
  readonly owner: string;
  /** The partition, under the name that is stored. */
  readonly shelf: string;
  readonly tenant: string;
}

export interface Placement {
  readonly space: string;
  /** Encoded. Absent for a text that the embedder refused. */
  readonly vector?: Buffer;
}

/** A memory as a server keeps it. */
export interface MemoryRow extends Scopes, Partial<Placement> {
  readonly memory: Memory;
  /** Hexadecimal digits that sort as `at` and then `id` do. */
  readonly position: string;
  /** Hashed with the partition, as each token is. */
  readonly fingerprint: string;
  /** One for each term. No two partitions share a token, so a search never meets another partition's memories. */
  readonly tokens: readonly string[];
  /** The key of a memory to delete first, if it has the same owner. */
  readonly replaces?: string;
}

/** The memories that are in all these scopes, which come narrowest first, and before this position. */
export interface Selection {
  readonly scopes: readonly (readonly [name: keyof Scopes, value: string])[];
  readonly before?: string;
  readonly limit: number;
}

export interface Receipt {
  /** The hash of an idempotency key. */
  readonly key: string;
  /** What this call's earlier batches have deleted. While that is 0, a receipt that exists is the answer. */
  readonly total: number;
}

export interface Removal {
  readonly count: number;
  readonly hasMore: boolean;
}

export interface Neighbour {
  readonly number: number;
  readonly score: number;
}

export interface ListedRow extends Partial<Placement> {
  readonly memory: Memory;
  /** For `rowsAfter`. */
  readonly cursor: string;
}

/**
 * What differs between servers. Each write is atomic. A memory's `number` is never used again, and later ones are higher.
 * `postings` gives the newest.
 */
export interface MemoryBackend extends TermIndex<Content> {
  /** Creates or migrates the tables or keys. */
  open(): Promise<void>;
  /** Creates nothing. Like `open`, it throws on a later format. */
  exists(): Promise<boolean>;
  /** For each row in turn, as `MemoryStorage.upsert`. */
  upsert(rows: readonly MemoryRow[]): Promise<(Memory | undefined)[]>;
  /** In descending order of position. */
  select(selection: Selection): Promise<Memory[]>;
  remove(selection: Selection, receipt: Receipt | undefined): Promise<Removal>;
  missing(partition: string, space: string, limit: number): Promise<Memory[]>;
  place(key: string, placement: Placement): Promise<void>;
  /** A partition's nearest vectors among those that the server can compare itself. */
  nearest?(partition: string, space: string, unit: Float32Array, limit: number): Promise<Neighbour[]>;
  /** A page of all the others, in the order of their numbers. An empty page is the end. */
  vectorsAfter(partition: string, space: string, after: number): Promise<{ number: number; vector?: Buffer }[]>;
  /** A page of the memories of all tenants, oldest first. An empty page is the end. */
  rowsAfter(cursor: string | undefined): Promise<ListedRow[]>;
  close(): Promise<void>;
}
