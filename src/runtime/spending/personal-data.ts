import { readLedger } from "../../core/ledger.js";
import type { Store } from "../../core/store.js";
import { accountOf, usageIn } from "./rows.js";

interface Scope {
  readonly tenant: string;
  /** Absent for the whole tenant. */
  readonly user: string | undefined;
}

/** A user's counts stay under their account, or erasing themself would give them a new budget. */
export async function eraseSpending({ ledger }: Store, { tenant, user }: Scope): Promise<void> {
  await (user === undefined ? ledger?.erase(tenant) : ledger?.forget(tenant, accountOf({ tenant, user })));
}

/** For an export. Rows that have lost their user's name are only in the tenant's. */
export async function* exportedSpending({ ledger }: Store, { tenant, user: owner }: Scope): AsyncGenerator<object> {
  if (!ledger) return;
  const account = owner && accountOf({ tenant, user: owner });
  for await (const { rows } of readLedger(ledger, { tenant, account })) {
    for (const row of rows) {
      const { user = null, agent, model, at } = row;
      if (owner === undefined || user !== null)
        yield { kind: "spending", tenant, user, agent, model, at, usage: usageIn(row) };
    }
  }
}
