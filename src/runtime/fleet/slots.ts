import { systemClock } from "../../core/clock.js";
import type { RunExecution } from "../execution/execution.js";

/** A run keeps its slot at least this long, so that taking turns never costs more than the work. */
const LEAST_TURN_MS = 5_000;

/** The runs that count towards a worker's concurrency, oldest first. */
export class Slots {
  readonly size: number;
  readonly #held = new Map<RunExecution, number>();

  constructor(size: number) {
    this.size = size;
  }

  /** Until the execution ends or begins to wait for children: they need slots themselves. */
  async hold(execution: RunExecution): Promise<void> {
    this.#held.set(execution, systemClock.monotonic());
    await new Promise<void>((resolve) => {
      execution.ended.then(resolve);
      execution.onDelegated = resolve;
    });
    this.#held.delete(execution);
    execution.isPreempted = true;
  }

  /** For each waiting tenant with less than its share, a run of the tenant with the most gives way at its next step. */
  makeRoomFor(tenants: readonly string[]): void {
    if (this.#held.size < this.size) return;
    const staying = new Map<string, RunExecution[]>();
    for (const execution of this.#held.keys()) {
      const { tenant } = execution.context.info;
      if (!staying.has(tenant)) staying.set(tenant, []);
      if (!execution.isPreempted) staying.get(tenant)?.push(execution);
    }
    for (const tenant of new Set(tenants)) {
      const has = staying.get(tenant)?.length ?? 0;
      const most = [...staying.values()].reduce((a, b) => (b.length > a.length ? b : a));
      const [oldest] = most;
      if (!oldest || (has > 0 && most.length <= has + 1)) continue;
      if (systemClock.monotonic() - (this.#held.get(oldest) as number) < LEAST_TURN_MS) return;
      oldest.isPreempted = true;
      most.shift();
    }
  }
}
