import type { Memory } from "../core/memory.js";
import type { MemoryMatch } from "../core/memory-storage.js";
import { type Analysis, analyse, hasWord, isUnspaced } from "./analysis.js";

/** A match by text must score this share of the best one's score. */
const SHARE_OF_BEST = 0.4;
/** It must also share this much of the query's words or of its own, whichever are fewer. */
const LEAST_OVERLAP = 0.15;
/** A single Chinese character has many meanings. */
const CHARACTER_WEIGHT = 0.3;
/** Rank fusion's constant. It is small because both lists are short, and already cut at their floors. */
const FUSION_K = 10;

function weigh(words: Iterable<string>): number {
  let total = 0;
  for (const word of words) total += word.length === 1 && isUnspaced(word) ? CHARACTER_WEIGHT : 1;
  return total;
}

function overlap(query: Analysis, memory: Analysis): number {
  const found = weigh([...query.words].filter((word) => hasWord(memory, word)));
  const foundBack = weigh([...memory.words].filter((word) => hasWord(query, word)));
  return Math.max(found, foundBack) / (Math.min(weigh(query.words), weigh(memory.words)) || 1);
}

/** Whether a long text, which has these `terms` of the query, shares a whole word with it or enough of its characters. */
export function sharesEnough(query: Analysis, terms: readonly string[]): boolean {
  const text = { terms: new Set(terms) };
  const found = weigh([...query.words].filter((word) => hasWord(text, word)));
  return found >= Math.min(1, LEAST_OVERLAP * weigh(query.words));
}

/** Takes matches by text, the best first. */
export function nearBest<Match extends { readonly score: number }>(matches: readonly Match[]): Match[] {
  const floor = (matches[0]?.score ?? 0) * SHARE_OF_BEST;
  return matches.filter(({ score }) => score >= floor);
}

/** Drops matches that share only a stray word or character with the query. */
export function relevantByText(query: Analysis, matches: readonly MemoryMatch[]): Memory[] {
  const related = matches.filter(({ memory }) => overlap(query, analyse(memory.text)) >= LEAST_OVERLAP);
  return nearBest(related).map(({ memory }) => memory);
}

/** Reciprocal rank fusion. A tie goes to the earlier list. */
export function fuse<Item>(rankings: readonly (readonly Item[])[], idOf: (item: Item) => unknown): Item[] {
  const fused = new Map<unknown, { readonly item: Item; readonly score: number }>();
  for (const ranking of rankings) {
    for (const [rank, item] of ranking.entries()) {
      fused.set(idOf(item), { item, score: (fused.get(idOf(item))?.score ?? 0) + 1 / (FUSION_K + rank) });
    }
  }
  return [...fused.values()].sort((a, b) => b.score - a.score).map(({ item }) => item);
}
