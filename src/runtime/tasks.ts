import { TSManusError } from "../core/errors.js";
import { detached } from "./detach.js";
import type { Lifecycle } from "./engine.js";

/** Keeps count of the work under way in one runtime, so that closing can wait for it. */
export class Tasks implements Lifecycle {
  isClosing = false;
  readonly #locks = new Map<string, Promise<unknown>>();
  readonly #background = new Set<Promise<unknown>>();

  checkOpen(): void {
    if (this.isClosing)
      throw new TSManusError("runtime_closed", "This runtime is closed. Create another one on the store.");
  }

  async exclusively<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const turn = (this.#locks.get(key) ?? Promise.resolve()).then(work, work);
    this.#locks.set(key, turn);
    try {
      return await turn;
    } finally {
      if (this.#locks.get(key) === turn) this.#locks.delete(key);
    }
  }

  inBackground(work: () => Promise<unknown>): void {
    const task = detached(work).catch(() => {});
    this.#background.add(task);
    task.then(() => this.#background.delete(task));
  }

  protected async untilUnlocked(): Promise<void> {
    await Promise.allSettled(this.#locks.values());
  }

  protected async untilIdle(): Promise<void> {
    while (this.#background.size > 0) await Promise.all(this.#background);
  }
}
