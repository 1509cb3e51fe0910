import type { Database, Statement } from "better-sqlite3";
import { DAY_MS, type LedgerQuery, type LedgerRow, type LedgerSum } from "../../core/ledger.js";
import { pace } from "../../core/pace.js";
import { tuplesOf } from "../ledger-totals.js";
import type { Row } from "../sql/database.js";
import { COUNT_COLUMNS, LEDGER_KEY, type LedgerDialect, ledgerSelection, sumsIn } from "../sql/ledger.js";
import { slottedView } from "./slots.js";

/** Part of format 2. A user's name lies in a slot, once, so that forgetting it overwrites the only copy. */
export const LEDGER_TABLES = `
  CREATE TABLE tsmanus_ledger (
    tenant TEXT NOT NULL,
    spent_at INTEGER NOT NULL,
    account TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    is_named INTEGER NOT NULL,
    ${COUNT_COLUMNS.map((name) => `${name} REAL NOT NULL`).join(", ")},
    PRIMARY KEY (${LEDGER_KEY})
  ) WITHOUT ROWID;
  CREATE INDEX tsmanus_ledger_by_account ON tsmanus_ledger (tenant, account, spent_at);
  CREATE TABLE tsmanus_account_slots (
    tenant TEXT NOT NULL,
    account TEXT NOT NULL,
    slot INTEGER NOT NULL,
    PRIMARY KEY (tenant, account)
  ) WITHOUT ROWID;
  ${slottedView({ view: "tsmanus_accounts", table: "tsmanus_account_slots", columns: ["tenant", "account"], text: "name" })}`;

const DIALECT: LedgerDialect = {
  table: "tsmanus_ledger",
  user: `(SELECT name ->> '$' FROM tsmanus_accounts a
    WHERE is_named AND a.tenant = tsmanus_ledger.tenant AND a.account = tsmanus_ledger.account)`,
  useIndex: (isByAccount) => (isByAccount ? "INDEXED BY tsmanus_ledger_by_account" : ""),
};

export class LedgerTable {
  readonly #db: Database;
  readonly #increase: Statement;
  readonly #put: Statement;
  readonly #name: Statement;
  readonly #sums = new Map<string, Statement<unknown[], Row>>();

  constructor(db: Database) {
    this.#db = db;
    this.#increase = db.prepare(`
      UPDATE tsmanus_ledger SET ${COUNT_COLUMNS.map((name) => `${name} = ${name} + ?`)}
      WHERE (${LEDGER_KEY}, is_named) = (?, ?, ?, ?, ?, ?)`);
    this.#put = db.prepare(`
      INSERT INTO tsmanus_ledger VALUES (?, ?, ?, ?, ?, ?, ${COUNT_COLUMNS.map(() => "?")})
      ON CONFLICT DO UPDATE SET is_named = excluded.is_named,
        ${COUNT_COLUMNS.map((name) => `${name} = ${name} + excluded.${name}`)}`);
    this.#name = db.prepare(`
      INSERT INTO tsmanus_accounts SELECT @tenant, @account, @name
      WHERE NOT EXISTS (SELECT 1 FROM tsmanus_account_slots WHERE tenant = @tenant AND account = @account)`);
  }

  /** Call it inside a transaction. */
  add(rows: readonly LedgerRow[]): void {
    for (const [tenant, at, account, agent, model, user, ...counts] of tuplesOf(rows)) {
      const key = [tenant, at, account, agent, model, Number(user !== null)];
      if (this.#increase.run(...counts, ...key).changes > 0) continue;
      this.#put.run(...key, ...counts);
      if (user !== null) this.#name.run({ tenant, account, name: JSON.stringify(user) });
    }
  }

  sum(query: LedgerQuery): LedgerSum[] {
    const [sql, ...values] = ledgerSelection(query, DIALECT);
    const statement = this.#sums.get(sql) ?? this.#db.prepare<unknown[], Row>(sql).raw();
    this.#sums.set(sql, statement);
    return sumsIn(statement.all(...values), query.by);
  }

  tenants(): string[] {
    return this.#db.prepare<[], string>("SELECT DISTINCT tenant FROM tsmanus_ledger").pluck().all();
  }

  forget(tenant: string, account: string): void {
    const where = "WHERE tenant = ? AND account = ?";
    const forget = this.#db.transaction(() => {
      this.#db
        .prepare(`UPDATE tsmanus_ledger ${DIALECT.useIndex(true)} SET is_named = 0 ${where}`)
        .run(tenant, account);
      this.#db.prepare(`DELETE FROM tsmanus_account_slots ${where}`).run(tenant, account);
    });
    forget.immediate();
  }

  /** A day at a time, so that other work goes on. */
  async erase(tenant: string): Promise<void> {
    const oldestDay = this.#db.prepare(`
      DELETE FROM tsmanus_ledger
      WHERE tenant = @tenant AND spent_at < (SELECT min(spent_at) FROM tsmanus_ledger WHERE tenant = @tenant) + ${DAY_MS}`);
    while (oldestDay.run({ tenant }).changes > 0) await pace();
    this.#db.prepare("DELETE FROM tsmanus_account_slots WHERE tenant = ?").run(tenant);
  }
}
