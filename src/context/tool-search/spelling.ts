import type { Term } from "./terms.js";

const LONG_WORD = /^[a-z]{4,}$/;
const MIN_LIKENESS = 0.55;
const MAX_GUESSES = 3;

function trigramsOf(word: string): Set<string> {
  const padded = ` ${word} `;
  return new Set(Array.from(word, (_, at) => padded.slice(at, at + 3)));
}

/** Finds known words that look like an unknown one: a typo, a short form, a compound, or a cognate. */
export class Spelling {
  readonly #wordsWith = new Map<string, string[]>();

  constructor(vocabulary: Iterable<string>) {
    for (const word of vocabulary) {
      if (!LONG_WORD.test(word)) continue;
      for (const trigram of trigramsOf(word)) {
        const words = this.#wordsWith.get(trigram);
        if (words) words.push(word);
        else this.#wordsWith.set(trigram, [word]);
      }
    }
  }

  /** Each guess is weighted by the share of trigrams that it has in common with the word (Dice's coefficient). */
  guess(word: string): Term[] {
    if (!LONG_WORD.test(word)) return [];
    const shared = new Map<string, number>();
    for (const trigram of trigramsOf(word)) {
      for (const known of this.#wordsWith.get(trigram) ?? []) shared.set(known, (shared.get(known) ?? 0) + 1);
    }
    const guesses: Term[] = [];
    for (const [known, count] of shared) {
      const likeness = (2 * count) / (word.length + known.length);
      if (likeness >= MIN_LIKENESS) guesses.push([known, likeness]);
    }
    return guesses.sort((a, b) => b[1] - a[1]).slice(0, MAX_GUESSES);
  }
}
