import { hash } from "node:crypto";
import type { Vector } from "../../core/embedder.js";
import type { Memory } from "../../core/memory.js";
import type { MemoryAge, MemoryFilter, MemoryIndex, MemoryReader } from "../../core/memory-storage.js";
import type { MemoryRow, Placement, Scopes, Selection } from "./backend.js";
import { keyOf, partitionOf, partitionsOf } from "./keys.js";
import { encode } from "./vectors.js";

// What this file computes is stored, so it changes only with the format.

const SIGN = 1n << 63n;

export function hexKeyOf(...names: readonly string[]): string {
  return keyOf(...names).toString("hex");
}

export function hexPartitionsOf(reader: MemoryReader): string[] {
  return partitionsOf(reader).map((partition) => partition.toString("hex"));
}

/** A term as the index knows it: 16 characters that are never query syntax, and that no parser cuts or stems. */
export function tokenOf(partition: string, term: string): string {
  return hash("sha256", partition + JSON.stringify(term), "base64url").slice(0, 16);
}

export function positionOf({ at, id }: Pick<Memory, "at" | "id">): string {
  const time = Buffer.alloc(8);
  time.writeDoubleBE(at);
  const bits = time.readBigUInt64BE();
  time.writeBigUInt64BE(at < 0 ? BigInt.asUintN(64, ~bits) : bits | SIGN);
  return time.toString("hex") + Buffer.from(id).toString("hex");
}

export function rowOf(memory: Memory, { terms, fingerprint }: MemoryIndex): MemoryRow {
  const { tenant, id, owner, source } = memory;
  const partition = partitionOf(memory).toString("hex");
  return {
    memory,
    key: hexKeyOf(tenant, id),
    session: hexKeyOf(tenant, source.sessionId),
    owner: hexKeyOf(tenant, owner),
    shelf: partition,
    tenant: hexKeyOf(tenant),
    position: positionOf(memory),
    fingerprint: hexKeyOf(partition, fingerprint),
    tokens: [...new Set(terms)].map((term) => tokenOf(partition, term)),
  };
}

export function placementOf(space: string, vector: Vector | undefined): Placement {
  return { space, vector: vector && encode(vector) };
}

export function selectionOf(filter: MemoryFilter | MemoryAge, limit: number, partition?: string): Selection {
  // "g" comes after the digits of every id.
  if (!("tenant" in filter)) return { scopes: [], before: `${positionOf({ at: filter.until, id: "" })}g`, limit };
  const within = (name: string | undefined): string | undefined =>
    name === undefined ? undefined : hexKeyOf(filter.tenant, name);
  const narrowing: Partial<Scopes> = {
    key: within(filter.id),
    session: within(filter.sessionId),
    owner: within(filter.owner),
    shelf: partition,
  };
  const scopes = Object.entries(narrowing).filter(([, value]) => value !== undefined) as [keyof Scopes, string][];
  // Each of the others has the tenant in its hash.
  return { scopes: scopes.length > 0 ? scopes : [["tenant", hexKeyOf(filter.tenant)]], limit };
}
