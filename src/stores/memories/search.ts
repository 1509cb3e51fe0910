import type { Vector } from "../../core/embedder.js";
import type { MemoryMatch, MemoryReader } from "../../core/memory-storage.js";
import { paged } from "../pages.js";
import type { MemoryBackend, Neighbour } from "./backend.js";
import { bestOf } from "./ranking.js";
import { hexPartitionsOf, tokenOf } from "./rows.js";
import { matchTerms } from "./term-search.js";
import { cosine, HEADER, unitVector } from "./vectors.js";

export async function searchByTerms(
  backend: MemoryBackend,
  reader: MemoryReader,
  terms: readonly string[],
  limit: number,
): Promise<MemoryMatch[]> {
  const matches = await matchTerms(backend, { partitions: hexPartitionsOf(reader), terms, tokenOf, limit });
  return bestOf(
    matches.map(({ content, score }) => ({ memory: content.memory, score })),
    limit,
  );
}

/** Exhaustive, within what the reader can see. */
export async function searchByVector(
  backend: MemoryBackend,
  reader: MemoryReader,
  space: string,
  vector: Vector,
  limit: number,
): Promise<MemoryMatch[]> {
  const partitions = hexPartitionsOf(reader);
  const unit = unitVector(vector);
  const best: Neighbour[] = [];
  function consider(neighbour: Neighbour): void {
    if (best.length === limit && neighbour.score <= (best.at(-1)?.score ?? 1)) return;
    best.push(neighbour);
    best.sort((a, b) => b.score - a.score).splice(limit);
  }
  async function scan(partition: string): Promise<void> {
    for (const neighbour of (await backend.nearest?.(partition, space, unit, limit)) ?? []) consider(neighbour);
    type Stored = { number: number; vector?: Buffer };
    for await (const each of paged<Stored>((last) => backend.vectorsAfter(partition, space, last?.number ?? 0))) {
      if (each.vector?.length === HEADER + unit.length)
        consider({ number: each.number, score: cosine(unit, each.vector) });
    }
  }
  await Promise.all(partitions.map(scan));
  if (best.length === 0) return [];
  const contents = await backend.read(
    partitions,
    best.map(({ number }) => number),
  );
  return best.flatMap(({ number, score }) => {
    const memory = contents.get(number)?.memory;
    return memory ? [{ memory, score }] : [];
  });
}
