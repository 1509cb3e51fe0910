import { DAY_MS, type LedgerField, type LedgerQuery, type LedgerSum } from "../../core/ledger.js";
import { accountFor, countsIn, TOTALS } from "../ledger-totals.js";
import type { Backend } from "../remote/backend.js";
import type { Row } from "./database.js";
import type { Sql } from "./jobs.js";

/** In the order of `COUNTS`. They are doubles, which hold a count exactly and cannot overflow. */
export const COUNT_COLUMNS = ["input", "output", "cached", "cache_written", "reasoning", "cost", "estimated"] as const;

/** Time comes before the account, so that the rows that are being added to lie together. */
export const LEDGER_KEY = "tenant, spent_at, account, agent, model";

export interface LedgerDialect {
  readonly table: string;
  /** SQL for a row's user. */
  readonly user: string;
  /** SQL that follows the table's name, to choose the index of accounts or else the primary key. */
  useIndex(isByAccount: boolean): string;
}

/** The statement for `Ledger.sum`. */
export function ledgerSelection(query: LedgerQuery, { table, user, useIndex }: LedgerDialect): Sql {
  const { tenant, from, to, by } = query;
  const account = accountFor(query);
  const columns: Record<LedgerField, string> = {
    at: "spent_at",
    account: "account",
    agent: "agent",
    model: "model",
    user,
  };
  const sql = `
    SELECT ${[...by.map((field) => columns[field]), ...COUNT_COLUMNS.map((name) => `sum(${name})`)]}
    FROM ${table} ${useIndex(account !== undefined)}
    WHERE tenant = ? AND account ${account === undefined ? "<>" : "="} ? AND spent_at >= ? AND spent_at < ?
    ${by.length > 0 ? `GROUP BY ${by.map((_, index) => index + 1)}` : ""}`;
  return [sql, tenant, account ?? TOTALS, from, to];
}

/** Reads what `ledgerSelection` selects. A sum of no rows is NULL. */
export function sumsIn(rows: readonly Row[], by: readonly LedgerField[]): LedgerSum[] {
  return rows
    .filter((row) => row[by.length] !== null)
    .map((row) => {
      const sum: Record<string, unknown> = countsIn(row.slice(by.length));
      for (const [index, field] of by.entries()) {
        if (row[index] !== null) sum[field] = field === "at" ? Number(row[index]) : String(row[index]);
      }
      return sum as LedgerSum;
    });
}

/** For the stores on SQL servers. `run` takes SQL with a question mark for each value. */
export function sqlLedger(
  dialect: Omit<LedgerDialect, "user">,
  run: (sql: string, values: readonly (string | number)[]) => Promise<Row[]>,
): Backend["ledger"] {
  const { table, useIndex } = dialect;
  const first = async (column: string, where: string, value: string): Promise<unknown> =>
    (await run(`SELECT ${column} FROM ${table} ${useIndex(false)} WHERE ${where} ORDER BY 1 LIMIT 1`, [value]))[0]?.[0];
  return {
    async sum(query) {
      const [sql, ...values] = ledgerSelection(query, { ...dialect, user: "user_id" });
      return sumsIn(await run(sql, values), query.by);
    },
    async tenants() {
      const tenants: string[] = [];
      for (;;) {
        const next = await first("tenant", "tenant > ?", tenants.at(-1) ?? "");
        if (next === undefined) return tenants;
        tenants.push(String(next));
      }
    },
    async forget(tenant, account) {
      const where = "tenant = ? AND account = ? AND user_id IS NOT NULL";
      await run(`UPDATE ${table} ${useIndex(true)} SET user_id = NULL WHERE ${where}`, [tenant, account]);
    },
    // A day at a time, so that no statement takes long.
    async erase(tenant) {
      for (;;) {
        const oldest = await first("spent_at", "tenant = ?", tenant);
        if (oldest === undefined) return;
        await run(`DELETE FROM ${table} WHERE tenant = ? AND spent_at < ?`, [tenant, Number(oldest) + DAY_MS]);
      }
    },
  };
}
