import { hash } from "node:crypto";
import type { Memory } from "../../core/memory.js";
import type { MemoryReader } from "../../core/memory-storage.js";

/** Stands for names in rows and indexes, so that they have one size and hold nothing to erase. */
export function keyOf(...names: readonly string[]): Buffer {
  return hash("sha256", JSON.stringify(names), "buffer").subarray(0, 16);
}

/** A partition (stored as `shelf`) holds the memories with the same readers: one user's private ones, or a whole tenant's. */
export function partitionOf({ tenant, owner, visibility }: Memory): Buffer {
  return visibility === "tenant" ? keyOf(tenant) : keyOf(tenant, owner);
}

export function partitionsOf({ tenant, user }: MemoryReader): Buffer[] {
  return [keyOf(tenant, user), keyOf(tenant)];
}
