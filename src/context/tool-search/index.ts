import type { ToolSpec } from "../../core/model.js";

const wordsOf = (text: string): Set<string> => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));

export class ToolIndex {
  readonly #specs: readonly ToolSpec[];
  #words: Set<string>[] | undefined;

  constructor(specs: readonly ToolSpec[]) {
    this.#specs = specs;
  }

  /** All tools, best first. A score of 0 means no evidence. Ties keep the order of registration. */
  rank(query: string): { name: string; score: number }[] {
    this.#words ??= this.#specs.map((spec) => wordsOf(`${spec.name} ${spec.description}`));
    const asked = [...wordsOf(query.slice(0, 4000))];
    return this.#specs
      .map(({ name }, index) => ({ name, score: asked.filter((word) => this.#words?.[index]?.has(word)).length }))
      .sort((a, b) => b.score - a.score);
  }
}
