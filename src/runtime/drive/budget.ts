import type { RunState } from "../../core/state.js";
import type { Usage } from "../../core/usage.js";

/** The tokens of a root run and all its descendants. */
export class Budget {
  readonly limit: number;
  /** Spent, by estimate, on the replies that are under way in this process's part of the tree. */
  streaming = 0;
  readonly #top: RunState;
  #elsewhere = 0;

  /** `top` is the root, or a child whose parent is driven elsewhere. */
  constructor(top: RunState, limit: number) {
    this.#top = top;
    this.limit = limit;
  }

  get left(): number {
    return this.limit - tokensOf(this.#top.usage) - this.#elsewhere - this.streaming;
  }

  /** The root may not have heard of all that was spent here yet, so this never counts too much. */
  learn(ofRoot: Usage): void {
    this.#elsewhere = Math.max(this.#elsewhere, tokensOf(ofRoot) - tokensOf(this.#top.usage));
  }
}

function tokensOf({ input, output }: Usage): number {
  return input + output;
}
