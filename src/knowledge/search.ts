import type { Passage } from "../core/sources.js";
import { DEPTH, termsOfQuery } from "../memory/query.js";
import { fuse, nearBest, sharesEnough } from "../memory/relevance.js";
import type { KnowledgeBackend, StoredPassage } from "../stores/knowledge/backend.js";
import { partitionOf, SHARED_PARTITION, tokenOf } from "../stores/knowledge/rows.js";
import { matchTerms } from "../stores/memories/term-search.js";
import type { SearchRequest } from "./requests.js";
import type { PassageVectors } from "./vectors.js";

const DEFAULT_LIMIT = 6;
/** A search takes several reads. If a document is replaced between them, it begins again. */
const TRIES = 3;

interface Ranking {
  readonly numbers: readonly number[];
  /** Some passages were gone when they were to be read. */
  readonly isStale: boolean;
}

/** Searches the tenant's documents and the shared ones as one collection. */
export async function searchPassages(
  backend: KnowledgeBackend,
  vectors: PassageVectors | undefined,
  { tenant, query, limit = DEFAULT_LIMIT, signal = new AbortController().signal }: SearchRequest,
): Promise<Passage[]> {
  signal.throwIfAborted();
  if (!query.trim()) return [];
  const partitions = [partitionOf(tenant), SHARED_PARTITION];
  const embedding = vectors?.embedQuery(query, signal);
  async function byMeaning(): Promise<number[]> {
    const vector = await embedding;
    return vectors && vector ? vectors.nearest(backend, partitions, vector) : [];
  }
  for (let tries = 1; ; tries++) {
    const halves = [byText(backend, partitions, query), byMeaning()] as const;
    // Neither may outlive the call, or it could use a backend that has been closed.
    await Promise.allSettled(halves);
    const [text, nearest] = await Promise.all(halves);
    // Words go first in a tie: the nearest vector may be far, but a match by text has passed a floor.
    const numbers = fuse([text.numbers, nearest], (number) => number).slice(0, limit);
    // One read, so that two versions of a document are never shown together.
    const stored = await backend.passages(partitions, numbers);
    if (tries < TRIES && (text.isStale || stored.length < numbers.length)) continue;
    return stored.sort((a, b) => numbers.indexOf(a.number) - numbers.indexOf(b.number)).map(passageOf);
  }
}

async function byText(backend: KnowledgeBackend, partitions: readonly string[], query: string): Promise<Ranking> {
  let isStale = false;
  const read: KnowledgeBackend["read"] = async (within, numbers) => {
    const contents = await backend.read(within, numbers);
    isStale = contents.size < numbers.length;
    return contents;
  };
  const analysis = termsOfQuery(query);
  const terms = [...analysis.terms];
  const related = (await matchTerms({ ...backend, read }, { partitions, terms, tokenOf, limit: DEPTH }))
    .filter(({ shared }) => sharesEnough(analysis, shared))
    .sort((a, b) => b.score - a.score || a.number - b.number);
  return { numbers: nearBest(related.slice(0, DEPTH)).map(({ number }) => number), isStale };
}

function passageOf({ document, page, heading, partition, text }: StoredPassage): Passage {
  return {
    document,
    ...(page !== null && { page }),
    ...(heading !== null && { heading }),
    ...(partition === SHARED_PARTITION && { shared: true }),
    text,
  };
}
