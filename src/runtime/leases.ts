import { systemClock } from "../core/clock.js";
import type { Store } from "../core/store.js";
import { detached } from "./detach.js";
import type { RunExecution } from "./execution/execution.js";

const TICK_MS = 200;
const RENEWALS_PER_LEASE = 4;

/**
 * The runs that this runtime executes. One timer renews all their leases in one write, and notices what other
 * processes have appended, such as a cancel. It stops when there are no runs.
 */
export class LeaseManager {
  readonly #executions = new Map<string, RunExecution>();
  readonly #store: Store;
  readonly #owner: string;
  readonly #leaseMs: number;
  #timer: NodeJS.Timeout | undefined;
  #renewedAt = 0;
  #isTicking = false;

  constructor(store: Store, owner: string, leaseMs: number) {
    this.#store = store;
    this.#owner = owner;
    this.#leaseMs = leaseMs;
  }

  get size(): number {
    return this.#executions.size;
  }

  get(runId: string): RunExecution | undefined {
    return this.#executions.get(runId);
  }

  all(): RunExecution[] {
    return [...this.#executions.values()];
  }

  add(execution: RunExecution): void {
    this.#executions.set(execution.context.info.runId, execution);
    if (this.#timer) return;
    this.#renewedAt = systemClock.monotonic();
    const tickMs = Math.min(TICK_MS, this.#leaseMs / RENEWALS_PER_LEASE);
    this.#timer = detached(() => setInterval(() => void this.#tick(), tickMs));
  }

  remove(execution: RunExecution): void {
    if (this.#executions.get(execution.context.info.runId) === execution)
      this.#executions.delete(execution.context.info.runId);
    if (this.#executions.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  async #tick(): Promise<void> {
    if (this.#isTicking) return;
    this.#isTicking = true;
    try {
      const journals = this.all().map((execution) => execution.journal);
      const heads = await this.#store.heads(journals.map((journal) => journal.session));
      for (const [index, journal] of journals.entries()) {
        if ((heads[index] ?? 0) > journal.seq) journal.sync().catch(() => {});
      }
      if (systemClock.monotonic() - this.#renewedAt < this.#leaseMs / RENEWALS_PER_LEASE) return;
      this.#renewedAt = systemClock.monotonic();
      await this.#store.renew(this.#owner, [...this.#executions.keys()], this.#leaseMs);
    } catch {
      // A lease that lapses only lets another runtime take over. Each run reports the store's failure at its next write.
    } finally {
      this.#isTicking = false;
    }
  }
}
