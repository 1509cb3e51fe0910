import type { Vector } from "../../core/embedder.js";
import { hexKeyOf, tokenOf as longTokenOf } from "../memories/rows.js";
import { encode } from "../memories/vectors.js";
import type { DocumentRow, StoredPassage, VectorRow } from "./backend.js";

// What this file computes is stored, so it changes only with the format.

/** No tenant's name gives this key. */
export const SHARED_PARTITION: string = hexKeyOf();

export function partitionOf(tenant: string): string {
  return hexKeyOf(tenant);
}

/** Short, since a passage has hundreds. Two that collide only blur a score: each read checks the partition. */
export function tokenOf(partition: string, term: string): string {
  return longTokenOf(partition, term).slice(0, 8);
}

/** Only vectors of one space are compared. */
export function spaceOf(embedderId: string, dimensions: number): string {
  return hexKeyOf(embedderId, String(dimensions)).slice(0, 16);
}

/** A bit for each dimension, in whole words of 64. */
export function signsOf(vector: Vector): Buffer {
  const signs = Buffer.alloc(8 * Math.ceil(vector.length / 64));
  for (let i = 0; i < vector.length; i++) {
    if ((vector[i] as number) > 0) signs[i >> 3] = (signs[i >> 3] as number) | (1 << (i & 7));
  }
  return signs;
}

export function vectorRowOf(number: number, vector: Vector | undefined): VectorRow {
  return { number, bytes: vector ? encode(vector) : null, signs: vector ? signsOf(vector) : null };
}

/** A row whose columns are in the order of these fields. */
export function passageIn([number, partition, document, page, heading, text]: readonly unknown[]): StoredPassage {
  const texts = { partition, document, heading, text } as Omit<StoredPassage, "number" | "page">;
  return { ...texts, number: Number(number), page: page === null ? null : Number(page) };
}

export function documentIn([name, folder, stamp, hash]: readonly unknown[]): DocumentRow {
  return { name, folder, stamp, hash } as DocumentRow;
}
