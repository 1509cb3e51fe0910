import Sqlite, { type Database } from "better-sqlite3";

export interface Order {
  readonly id: string;
  readonly customer: string;
  readonly sku: string;
  readonly quantity: number;
  readonly paidCents: number;
  readonly refundedCents: number;
}

export interface Product {
  readonly sku: string;
  readonly name: string;
  readonly cents: number;
}

export interface Refund {
  readonly id: number;
  readonly orderId: string;
  readonly cents: number;
}

// "host" is the user that the tsmanus command acts as.
const SETUP = `
  CREATE TABLE IF NOT EXISTS products (sku TEXT PRIMARY KEY, name TEXT NOT NULL, cents INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY, customer TEXT NOT NULL, sku TEXT NOT NULL, quantity INTEGER NOT NULL, paidCents INTEGER NOT NULL
  );
  CREATE TABLE IF NOT EXISTS refunds (
    id INTEGER PRIMARY KEY, orderId TEXT NOT NULL, cents INTEGER NOT NULL, reference TEXT NOT NULL
  );
  CREATE TABLE IF NOT EXISTS transfers (orderId TEXT PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS bankReports (reference TEXT PRIMARY KEY, paid INTEGER NOT NULL);
  INSERT OR IGNORE INTO products VALUES ('TEA', 'Longjing tea, 250 g', 2400), ('POT', 'Clay teapot', 8900);
  INSERT OR IGNORE INTO orders VALUES
    ('1042', 'host', 'POT', 1, 9900), ('1043', 'host', 'TEA', 2, 4800), ('2001', 'u17', 'TEA', 1, 2400),
    ('1044', 'host', 'POT', 2, 17800), ('2002', 'u17', 'POT', 1, 8900);
  INSERT OR IGNORE INTO transfers VALUES ('1044'), ('2002');`;

/** The shop's own database, with sample rows. Its `refunds` table stands in for a payment service. */
export class Shop {
  readonly #db: Database;

  constructor(path: string) {
    this.#db = new Sqlite(path).exec(SETUP);
  }

  order(id: string): Order | undefined {
    const refunded = "SELECT coalesce(sum(cents), 0) FROM refunds WHERE orderId = orders.id";
    return this.#db
      .prepare<[string], Order>(`SELECT *, (${refunded}) AS refundedCents FROM orders WHERE id = ?`)
      .get(id);
  }

  product(sku: string): Product | undefined {
    return this.#db.prepare<[string], Product>("SELECT * FROM products WHERE sku = ? COLLATE NOCASE").get(sku);
  }

  /** Pays each time it is called, even with a reference that it has seen. */
  payRefund(orderId: string, cents: number, reference: string): Refund {
    const insert = this.#db.prepare("INSERT INTO refunds (orderId, cents, reference) VALUES (?, ?, ?)");
    return { id: Number(insert.run(orderId, cents, reference).lastInsertRowid), orderId, cents };
  }

  findRefund(reference: string): Refund | undefined {
    return this.#db
      .prepare<[string], Refund>("SELECT id, orderId, cents FROM refunds WHERE reference = ?")
      .get(reference);
  }

  /** A card is refunded at once. The refund of a bank transfer is paid only when the bank reports so. */
  wasPaidByTransfer(orderId: string): boolean {
    return this.#db.prepare("SELECT 1 FROM transfers WHERE orderId = ?").get(orderId) !== undefined;
  }

  recordBankReport(reference: string, paid: boolean): void {
    this.#db.prepare("INSERT OR REPLACE INTO bankReports VALUES (?, ?)").run(reference, Number(paid));
  }

  /** Absent while the bank has not reported. */
  bankReport(reference: string): { readonly paid: boolean } | undefined {
    const paid = this.#db.prepare("SELECT paid FROM bankReports WHERE reference = ?").pluck().get(reference);
    return paid === undefined ? undefined : { paid: paid === 1 };
  }

  unpaidRefunds(): Refund[] {
    const from = "refunds JOIN transfers USING (orderId) LEFT JOIN bankReports USING (reference)";
    return this.#db.prepare<[], Refund>(`SELECT id, orderId, cents FROM ${from} WHERE paid IS NOT 1`).all();
  }
}
