import { COUNTS, type Ledger, type LedgerRow, readLedger, rowsOfDay } from "../../core/ledger.js";
import { difference, otherData, type Part, type Side } from "./part.js";

/** Rows in one write. */
const ROWS_AT_ONCE = 200;
/** Sums of money differ in their last digits with the order of addition. */
const TOLERANCE = 1e-12;

type Pair = readonly [row: LedgerRow, other: LedgerRow | undefined];

function keyOf({ at, account, agent, model }: LedgerRow): string {
  return JSON.stringify([at, account, agent, model]);
}

function named({ tenant }: LedgerRow): string {
  return `spending of the tenant ${JSON.stringify(tenant)}`;
}

/** The rows of `side`, a day at a time, each with the row that the `other` has under its key. Nothing unless both have a ledger. */
async function* pairs({ store: { ledger } }: Side, { store: { ledger: other } }: Side): AsyncGenerator<Pair[]> {
  if (!ledger || !other) return;
  for (const tenant of await ledger.tenants()) {
    for await (const { from, rows } of readLedger(ledger, { tenant })) {
      const others = new Map((await rowsOfDay(other, { tenant }, from)).map((row) => [keyOf(row), row]));
      yield rows.map((row) => [row, others.get(keyOf(row))]);
    }
  }
}

/** Whether `whole` holds all that `part` does. */
function covers(whole: LedgerRow | undefined, part: LedgerRow): boolean {
  if (!whole || whole.user !== part.user) return false;
  return COUNTS.every((name) => part[name] <= whole[name] * (1 + TOLERANCE));
}

function lacking([row, copied]: Pair): LedgerRow[] {
  if (covers(copied, row)) return [];
  const rest = { ...row };
  for (const name of COUNTS) rest[name] -= copied?.[name] ?? 0;
  return [rest];
}

/** A ledger can only be added to, so the target is given what it lacks. */
export const LEDGER: Part = {
  async check(from, to, count) {
    for await (const day of pairs(to, from)) {
      for (const [row, source] of day) if (!covers(source, row)) throw otherData(to, named(row));
      count("spending", day.length);
    }
  },

  async copy(from, to, count) {
    for await (const day of pairs(from, to)) {
      while (day.length > 0) {
        const group = day.splice(0, ROWS_AT_ONCE);
        await (to.store.ledger as Ledger).add(group.flatMap(lacking));
        count("spending", group.length);
      }
    }
  },

  async verify(from, to, count) {
    for await (const day of pairs(from, to)) {
      for (const [row, copied] of day) if (!covers(copied, row)) throw difference(named(row));
      count("spending", day.length);
    }
    for await (const day of pairs(to, from)) {
      for (const [row, source] of day) if (!covers(source, row)) throw difference(named(row));
    }
  },
};
