import { setImmediate as nextTurn } from "node:timers/promises";
import { type Ledger, type LedgerQuery, QUARTER_MS, quarterOf } from "../../core/ledger.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import type { Period } from "./calendar.js";
import { roundCost, usageIn } from "./rows.js";

const KEEP_MS = 60_000;

type Scope = Pick<LedgerQuery, "tenant" | "account">;

/**
 * What has been spent in the current period. The last two quarters of an hour are read each time. Nobody adds to the
 * earlier ones unless their clock is far behind, so their sum is kept for a minute.
 */
export class Totals {
  readonly #ledger: Ledger;
  readonly #earlier = new Map<string, Promise<Usage>>();
  /** Reads that have not begun yet. */
  readonly #queued = new Map<string, Promise<Usage>>();
  #minute = 0;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  async spent(scope: Scope, { from, to }: Period, now: number): Promise<Usage> {
    const recentFrom = quarterOf(now) - QUARTER_MS;
    if (recentFrom <= from) return this.#read(scope, from, to);
    const [earlier, recent] = await Promise.all([
      this.#readEarlier(scope, from, recentFrom, now),
      this.#read(scope, recentFrom, to),
    ]);
    const sum = addUsage(earlier, recent);
    return { ...sum, cost: roundCost(sum.cost ?? 0) };
  }

  #readEarlier(scope: Scope, from: number, to: number, now: number): Promise<Usage> {
    const minute = Math.floor(now / KEEP_MS);
    if (minute !== this.#minute) this.#earlier.clear();
    this.#minute = minute;
    const key = keyOf(scope, from, to);
    let sum = this.#earlier.get(key);
    if (!sum) {
      sum = this.#read(scope, from, to);
      this.#earlier.set(key, sum);
      sum.catch(() => this.#earlier.delete(key));
    }
    return sum;
  }

  /** Runs that ask in one turn of the event loop share a query. It begins after all have asked, so it sees their replies. */
  #read(scope: Scope, from: number, to: number): Promise<Usage> {
    const key = keyOf(scope, from, to);
    let read = this.#queued.get(key);
    if (!read) {
      read = nextTurn().then(async () => {
        this.#queued.delete(key);
        const [sum] = await this.#ledger.sum({ ...scope, from, to, by: [] });
        return sum ? usageIn(sum) : NO_USAGE;
      });
      this.#queued.set(key, read);
    }
    return read;
  }
}

function keyOf({ tenant, account = "" }: Scope, from: number, to: number): string {
  return `${from} ${to} ${account} ${tenant}`;
}
