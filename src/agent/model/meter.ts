import { estimatePrompt, estimateText } from "../../context/tokens.js";
import type { Prompt } from "../../core/agent-hooks.js";
import type { DeltaKind } from "../../core/model.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import type { Unfinished } from "../../core/run-failure.js";

/** Counts a reply's tokens while it streams, so that endless reasoning is cut at the budget. */
export class Meter {
  readonly #prompt: Prompt;
  #text = "";
  #tokens = 0;
  /** Spent on earlier attempts at this reply. */
  wasted: Usage;

  constructor(prompt: Prompt, wasted: Usage = NO_USAGE) {
    this.wasted = wasted;
    this.#prompt = prompt;
  }

  get hasOutput(): boolean {
    return this.#tokens > 0;
  }

  /** Returns the tokens spent so far, by estimate. */
  count(kind: DeltaKind, text: string): number {
    if (kind === "text") this.#text += text;
    this.#tokens += estimateText(text);
    return this.#tokens + this.wasted.input + this.wasted.output;
  }

  restart(): void {
    this.wasted = this.unfinished().usage;
    this.takeBack();
  }

  /** The same attempt sends its pieces anew, so nothing was wasted. */
  takeBack(): void {
    this.#text = "";
    this.#tokens = 0;
  }

  /** A stream that breaks reports no usage, but its tokens were spent. */
  unfinished(): Unfinished {
    const usage = this.hasOutput ? addUsage(this.wasted, estimated(this.#prompt, this.#tokens)) : this.wasted;
    return { text: this.#text, usage };
  }
}

export function estimated(prompt: Prompt, output: number): Usage {
  return { input: Math.ceil(estimatePrompt(prompt)), output: Math.ceil(output), estimated: true };
}
