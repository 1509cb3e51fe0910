import type { Vector } from "./embedder.js";
import type { Memory, MemoryScope } from "./memory.js";

/** Sees their own memories and those of the whole tenant, and no others. */
export interface MemoryReader {
  readonly tenant: string;
  readonly user: string;
}

/** What a storage indexes. Language is dealt with before this point, so every storage finds the same words. */
export interface MemoryIndex {
  /** Distinct, and compared exactly. Any string can be a term. */
  readonly terms: readonly string[];
  /** The same for two texts that state one fact in the same words. */
  readonly fingerprint: string;
}

export interface MemoryMatch {
  readonly memory: Memory;
  /** Higher is better: BM25 or the like for terms, and the cosine for a vector. */
  readonly score: number;
}

export interface MemoryFilter extends MemoryScope {
  readonly id?: string;
}

/** In all tenants, the memories whose `at` is no later than this. */
export interface MemoryAge {
  readonly until: number;
}

export interface MemoryPage extends MemoryFilter {
  /** Only what this user of the tenant can see. */
  readonly visibleTo?: string;
  /** The last memory of the previous page. It may have been deleted since. */
  readonly after?: Pick<Memory, "at" | "id">;
  readonly limit: number;
}

/** `space` names the model that made a vector. A memory has one vector at most, which is deleted with it. */
export interface MemoryVectors {
  /** Memories that have not had a `put` in this space, in any order. */
  missing(reader: MemoryReader, space: string, limit: number): Promise<Memory[]>;
  /** Does nothing if the memory is gone. With no vector, it only ceases to be missing. */
  put(memory: Pick<Memory, "tenant" | "id">, space: string, vector: Vector | undefined): Promise<void>;
  /** The nearest by cosine, best first. */
  search(reader: MemoryReader, space: string, vector: Vector, limit: number): Promise<MemoryMatch[]>;
}

export interface StoredMemory {
  readonly memory: Memory;
  /** As its last `put` of a vector gave them. The vector may have another scale, and less precision. */
  readonly space?: string;
  readonly vector?: Vector;
}

/** What copying a storage needs. */
export interface MemoryContents {
  /** Of all tenants, oldest first, read in pages. */
  all(): AsyncIterable<StoredMemory>;
  /** As `upsert` and `put` for each, except that it deletes nothing, and needs nothing to replace. */
  restore(memories: readonly (StoredMemory & { readonly index: MemoryIndex })[]): Promise<void>;
}

/** The port for a place that keeps memories. Any number of processes may share one. */
export interface MemoryStorage {
  /**
   * Resolves to the memory that holds the fact afterwards. In one atomic step:
   * 1. If the tenant has this id already, that memory is the answer, and nothing changes.
   * 2. The memory named by `replaces` is deleted, if it has the same tenant and owner.
   * 3. If the fingerprint is already among the owner's `user` memories (for a `user` memory) or the tenant's `tenant`
   *    memories (for a `tenant` one), that memory is the answer.
   * 4. If there was something to replace and step 2 did not find it, the answer is `undefined`.
   * 5. Otherwise the memory is stored.
   */
  upsert(memory: Memory, index: MemoryIndex): Promise<Memory | undefined>;
  /** Memories with any of the terms, best first. Rare terms count for more. */
  search(reader: MemoryReader, terms: readonly string[], limit: number): Promise<MemoryMatch[]>;
  /**
   * Resolves to the number deleted. If a call with this `idempotencyKey` has deleted something before, it resolves to
   * that number again, and deletes nothing.
   */
  delete(filter: MemoryFilter | MemoryAge, idempotencyKey?: string): Promise<number>;
  /** In descending order of `at`, then of `id`. */
  list(page: MemoryPage): Promise<Memory[]>;
  /** Needed only with an embedder. */
  readonly vectors?: MemoryVectors;
  /** Needed only to copy from or to this storage. */
  readonly contents?: MemoryContents;
  /** It may be called twice, and the storage may be used again afterwards. */
  close(): Promise<void>;
}
