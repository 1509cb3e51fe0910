import type { RunState } from "../../core/state.js";

/** The tokens of a root run and all its descendants. */
export class Budget {
  readonly limit: number;
  /** Spent, by estimate, on the replies that are under way anywhere in the tree. */
  streaming = 0;
  readonly #root: RunState;

  constructor(root: RunState, limit: number) {
    this.#root = root;
    this.limit = limit;
  }

  get left(): number {
    return this.limit - this.#root.usage.input - this.#root.usage.output - this.streaming;
  }
}
