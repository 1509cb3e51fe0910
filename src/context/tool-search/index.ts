import type { ToolSpec } from "../../core/model.js";
import { conceptsOf } from "./concepts.js";
import { buildPostings, type Postings } from "./postings.js";
import { groupByService, liftSiblings } from "./services.js";
import { shapesIn } from "./shapes.js";
import { Spelling } from "./spelling.js";
import { normalize, termsOf } from "./terms.js";

/** Of a longer query, this many characters are read at each end: a request stands before or after what was pasted. */
const QUERY_END_LENGTH = 1000;

/** How much each kind of evidence counts, beside a word that the query and the tool share. */
const NAMED_CONCEPT = 0.7;
const SUGGESTED_CONCEPT = 0.7;
const VALUE_SHAPE = 0.5;
const LIKE_SPELLING = 0.7;

/** A name that no sentence holds by chance, as it has a separator or an inner capital. */
const IDENTIFIER = /[_./:-]|[a-z][A-Z]/;
const NAME_LIKE = /\w(?:[\w./:-]*\w)?/g;

interface Tables {
  readonly postings: Postings;
  readonly spelling: Spelling;
  readonly services: readonly (readonly number[])[];
}

function buildTables(specs: readonly ToolSpec[]): Tables {
  const postings = buildPostings(specs);
  return { postings, spelling: new Spelling(postings.keys()), services: groupByService(specs.map(({ name }) => name)) };
}

function clip(query: string): string {
  if (query.length <= 2 * QUERY_END_LENGTH) return query;
  return `${query.slice(0, QUERY_END_LENGTH)}\n${query.slice(-QUERY_END_LENGTH)}`;
}

/** The terms to look up, each with the weight of its strongest evidence. Repeats add nothing. */
function expand(query: string, { postings, spelling }: Tables): Map<string, number> {
  const wanted = new Map<string, number>();
  const want = (term: string, weight: number): void => {
    wanted.set(term, Math.max(weight, wanted.get(term) ?? 0));
  };
  const wantWithConcepts = (term: string, weight: number): void => {
    want(term, weight);
    const concepts = conceptsOf(term);
    for (const concept of concepts?.named ?? []) want(concept, weight * NAMED_CONCEPT);
    for (const concept of concepts?.suggested ?? []) want(concept, weight * SUGGESTED_CONCEPT);
  };
  for (const [term, weight] of termsOf(query)) {
    if (!wanted.has(term) && !postings.has(term) && !conceptsOf(term)) {
      for (const [guess, likeness] of spelling.guess(term)) wantWithConcepts(guess, likeness * LIKE_SPELLING);
    }
    wantWithConcepts(term, weight);
  }
  for (const [term] of termsOf(shapesIn(query).join(" "))) wantWithConcepts(term, VALUE_SHAPE);
  return wanted;
}

/** Ranks tools for a request by their text alone, in English and Chinese. The index is built at the first query. */
export class ToolIndex {
  readonly #specs: readonly ToolSpec[];
  #tables: Tables | undefined;

  constructor(specs: readonly ToolSpec[]) {
    this.#specs = specs;
  }

  /** All tools, best first. A score of 0 means no evidence. Ties keep the order of registration. */
  rank(query: string): { name: string; score: number }[] {
    this.#tables ??= buildTables(this.#specs);
    // Normalising can turn one character into eighteen.
    const text = clip(normalize(clip(query)));
    const scores = new Float64Array(this.#specs.length);
    for (const [term, weight] of expand(text, this.#tables)) {
      for (const [tool, score] of this.#tables.postings.get(term) ?? []) {
        scores[tool] = (scores[tool] as number) + weight * score;
      }
    }
    liftSiblings(this.#tables.services, scores);

    const lead = 1 + scores.reduce((most, score) => Math.max(most, score), 0);
    const whole = text.trim().toLowerCase();
    const mentioned = new Set(whole.match(NAME_LIKE));
    const isNamed = (name: string): boolean =>
      name.toLowerCase() === whole || (mentioned.has(name.toLowerCase()) && IDENTIFIER.test(name));
    return this.#specs
      .map(({ name }, tool) => ({ name, score: (scores[tool] as number) + (isNamed(name) ? lead : 0) }))
      .sort((a, b) => b.score - a.score);
  }
}
