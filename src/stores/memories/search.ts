import type { Vector } from "../../core/embedder.js";
import type { MemoryMatch, MemoryReader } from "../../core/memory-storage.js";
import { paged } from "../pages.js";
import type { LookUp, MemoryBackend, Neighbour } from "./backend.js";
import { candidatesOf, groupsOf, isWorthLookingUp, POSTINGS, ranked, rarest, sum, weightOf } from "./ranking.js";
import { hexPartitionsOf, tokenOf } from "./rows.js";
import { cosine, HEADER, unitVector } from "./vectors.js";

interface Listing {
  readonly token: string;
  readonly frequency: number;
}

/** Three round trips: how common each term is, who has the rarest, and the best of those. */
export async function searchByTerms(
  backend: MemoryBackend,
  reader: MemoryReader,
  texts: readonly string[],
  limit: number,
): Promise<MemoryMatch[]> {
  const partitions = hexPartitionsOf(reader);
  const tokens = partitions.map((partition) => texts.map((text) => tokenOf(partition, text)));
  const { partitions: extents, frequencies } = await backend.statistics(partitions, tokens);
  const terms = texts.flatMap((_text, place) => {
    const listings = tokens.map((own, partition) => ({
      token: own[place] as string,
      frequency: frequencies[partition * texts.length + place] as number,
    }));
    const frequency = sum(listings.map((listing) => listing.frequency));
    return frequency > 0 ? [{ listings, weight: weightOf(frequency, extents) }] : [];
  });
  if (terms.length === 0) return [];

  const finding = rarest(terms);
  const lookUps = groupsOf(finding).flatMap(({ terms: group, bits }) =>
    partitions.flatMap((partition, place) => {
      const listings = group.map((term) => term.listings[place] as Listing);
      if (!isWorthLookingUp(listings.map(({ frequency }) => frequency))) return [];
      return [{ bits, lookUp: lookUpOf(partition, extents[place]?.size ?? 0, listings) }];
    }),
  );
  const postings = await backend.postings(
    lookUps.map(({ lookUp }) => lookUp),
    POSTINGS,
  );
  const findings = lookUps.map(({ bits }, place) => ({ bits, numbers: postings[place] ?? [] }));
  const numbers = candidatesOf(finding, findings, limit);
  const contents = await backend.read(partitions, numbers);
  const weights = new Map(terms.flatMap(({ listings, weight }) => listings.map(({ token }) => [token, weight])));
  return ranked(
    numbers.flatMap((number) => contents.get(number) ?? []),
    weights,
    extents,
    limit,
  );
}

function lookUpOf(partition: string, size: number, listings: readonly Listing[]): LookUp {
  const share = listings.reduce((product, { frequency }) => (product * frequency) / size, 1);
  const tokens = listings.toSorted((a, b) => a.frequency - b.frequency).map(({ token }) => token);
  return { partition, tokens, isDense: POSTINGS / share < size * share };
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
