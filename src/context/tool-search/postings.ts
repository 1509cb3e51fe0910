import type { ToolSpec } from "../../core/model.js";
import { conceptsOf } from "./concepts.js";
import { type Field, fieldsOf } from "./fields.js";
import { normalize, type Term, termsOf } from "./terms.js";

/** What a term adds to the score of each tool that has it, by the tool's position. */
export type Postings = Map<string, Map<number, number>>;

const FIELD_WEIGHTS: Record<Field, number> = {
  name: 2,
  description: 1,
  parameterNames: 0.5,
  parameterNotes: 0.25,
  values: 0.6,
};
/** BM25's k1 and b. */
const SATURATION = 1.5;
const LENGTH_DISCOUNT = 0.5;

function count(postings: Postings, term: string, tool: number, amount: number): void {
  const tools = postings.get(term) ?? new Map<number, number>();
  postings.set(term, tools.set(tool, (tools.get(tool) ?? 0) + amount));
}

/** BM25F over the words of the tools and the concepts that those words name. */
export function buildPostings(specs: readonly ToolSpec[]): Postings {
  const postings: Postings = new Map();
  const tools = specs.map(fieldsOf);
  const seen = new Map<string, Term[]>();
  for (const [field, fieldWeight] of Object.entries(FIELD_WEIGHTS) as [Field, number][]) {
    const texts = tools.map((fields) => termsOf(normalize(fields[field]), seen));
    const usualLength =
      texts.reduce((sum, terms) => sum + terms.length, 0) / texts.filter((terms) => terms.length > 0).length;
    for (const [tool, terms] of texts.entries()) {
      const scale = fieldWeight / (1 - LENGTH_DISCOUNT + (LENGTH_DISCOUNT * terms.length) / usualLength);
      for (const [term, weight] of terms) {
        count(postings, term, tool, weight * scale);
        for (const concept of conceptsOf(term)?.named ?? []) count(postings, concept, tool, weight * scale);
      }
    }
  }
  for (const holders of postings.values()) {
    const rarity = Math.log(1 + (specs.length - holders.size + 0.5) / (holders.size + 0.5));
    for (const [tool, frequency] of holders) holders.set(tool, (rarity * frequency) / (frequency + SATURATION));
  }
  return postings;
}
