import { COUNTS, type Counts, type LedgerQuery, type LedgerRow } from "../core/ledger.js";

/** The account under which a store keeps the sum of a tenant's users, so that a tenant's budget need not read them all. */
export const TOTALS = "";

/** The account whose rows answer the query. Absent where it takes those of every user. */
export function accountFor({ account, by }: LedgerQuery): string | undefined {
  return account ?? (by.includes("user") || by.includes("account") ? undefined : TOTALS);
}

/** A row in the order of the ledger's columns: its key, its user, and `COUNTS`. */
export type LedgerTuple = readonly [
  tenant: string,
  at: number,
  account: string,
  agent: string,
  model: string,
  user: string | null,
  ...counts: number[],
];

/** Each row, and the same for its tenant's totals. `encode` gives an id as the store keeps it. */
export function tuplesOf(rows: readonly LedgerRow[], encode: (id: string) => string = String): LedgerTuple[] {
  const tuples: LedgerTuple[] = [];
  for (const row of rows) {
    const [tenant, agent, model] = [encode(row.tenant), encode(row.agent), encode(row.model)];
    const counts = COUNTS.map((name) => row[name]);
    tuples.push(
      [tenant, row.at, encode(row.account), agent, model, row.user === undefined ? null : encode(row.user), ...counts],
      [tenant, row.at, TOTALS, agent, model, null, ...counts],
    );
  }
  return tuples;
}

/** `values` are in the order of `COUNTS`, as numbers or text. */
export function countsIn(values: readonly unknown[]): Counts {
  const [input, output, cached, cacheWritten, reasoning, cost, estimated] = values.map(Number);
  return { input, output, cached, cacheWritten, reasoning, cost, estimated } as Counts;
}
