import { Halt } from "../core/halt.js";
import type { SessionState } from "../core/state.js";
import type { RunResource, RunScope } from "../core/tool.js";

/** Cleans up after the scope's other resources, so it is closed once they are. */
export interface LastResource extends RunResource {
  readonly closesLast: true;
}

/** What tools hold for one stretch of owning a run. */
export class OwnedScope implements RunScope {
  readonly #state: SessionState;
  readonly #resources = new Map<object, RunResource>();
  readonly #signal: AbortSignal;
  #isClosed = false;

  /** `signal` aborts when the run is lost, which may be before the scope is first used. */
  constructor(state: SessionState, signal: AbortSignal) {
    this.#signal = signal;
    this.#state = state;
  }

  hold<Resource extends RunResource>(key: object, make: () => Resource): Resource {
    if (this.#isClosed || this.#signal.aborted) throw new Halt();
    if (!this.#resources.has(key)) this.#resources.set(key, make());
    return this.#resources.get(key) as Resource;
  }

  hasExecuted(tool: string): boolean {
    return this.#state.executed?.includes(tool) ?? false;
  }

  /** Never rejects. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const all = [...this.#resources.values()];
    const last = all.filter((resource) => (resource as Partial<LastResource>).closesLast);
    for (const group of [all.filter((resource) => !last.includes(resource)), last])
      await Promise.allSettled(group.map(async (resource) => resource.close()));
  }
}
