import { clock } from "../core/clock.js";
import type { Store } from "../core/store.js";
import { detached } from "./detach.js";
import type { Drive } from "./drive/drive.js";

const TICK_MS = 200;
const RENEWALS_PER_LEASE = 4;

/**
 * The runs that this runtime drives. One timer renews all their leases in one write, and notices what other
 * processes have appended, such as a cancel. It stops when there are no runs.
 */
export class Keeper {
  readonly #drives = new Map<string, Drive>();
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

  get(runId: string): Drive | undefined {
    return this.#drives.get(runId);
  }

  all(): Drive[] {
    return [...this.#drives.values()];
  }

  add(drive: Drive): void {
    this.#drives.set(drive.info.runId, drive);
    if (this.#timer) return;
    this.#renewedAt = clock.monotonic();
    const tickMs = Math.min(TICK_MS, this.#leaseMs / RENEWALS_PER_LEASE);
    this.#timer = detached(() => setInterval(() => void this.#tick(), tickMs));
  }

  remove(drive: Drive): void {
    if (this.#drives.get(drive.info.runId) === drive) this.#drives.delete(drive.info.runId);
    if (this.#drives.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  async #tick(): Promise<void> {
    if (this.#isTicking) return;
    this.#isTicking = true;
    try {
      const journals = this.all().map((drive) => drive.journal);
      const heads = await this.#store.heads(journals.map((journal) => journal.session));
      for (const [index, journal] of journals.entries()) {
        if ((heads[index] ?? 0) > journal.seq) journal.sync().catch(() => {});
      }
      if (clock.monotonic() - this.#renewedAt < this.#leaseMs / RENEWALS_PER_LEASE) return;
      this.#renewedAt = clock.monotonic();
      await this.#store.renew(this.#owner, [...this.#drives.keys()], this.#leaseMs);
    } catch {
      // A lease that lapses only lets another runtime take over. Each run reports the store's failure at its next write.
    } finally {
      this.#isTicking = false;
    }
  }
}
