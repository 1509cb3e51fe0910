import { COUNTS, groupOf, type Ledger, type LedgerRow, Tally } from "../core/ledger.js";

export interface MemoryLedger extends Ledger {
  addNow(rows: readonly LedgerRow[]): void;
}

/** The ledger of `memoryStore`. */
export function memoryLedger(): MemoryLedger {
  const tenants = new Map<string, Map<string, LedgerRow>>();

  function addNow(given: readonly LedgerRow[]): void {
    for (const row of given) {
      const rows = tenants.get(row.tenant) ?? new Map<string, LedgerRow>();
      const key = JSON.stringify([row.at, row.account, row.agent, row.model]);
      const sum = { ...row };
      for (const name of COUNTS) sum[name] += rows.get(key)?.[name] ?? 0;
      tenants.set(row.tenant, rows.set(key, sum));
    }
  }

  return {
    addNow,
    add: async (rows) => addNow(rows),
    async sum({ tenant, account, from, to, by }) {
      const tally = new Tally();
      for (const row of tenants.get(tenant)?.values() ?? []) {
        if (row.at >= from && row.at < to && (account ?? row.account) === row.account) tally.add(groupOf(row, by), row);
      }
      return tally.sums;
    },
    tenants: async () => [...tenants.keys()],
    async forget(tenant, account) {
      const rows = tenants.get(tenant);
      for (const [key, row] of rows ?? []) if (row.account === account) rows?.set(key, { ...row, user: undefined });
    },
    erase: async (tenant) => void tenants.delete(tenant),
  };
}
