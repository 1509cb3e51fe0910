import { TSManusError } from "../../core/errors.js";
import { checkId } from "../../core/ids.js";
import { ALL_TIME, type Ledger, type LedgerQuery, type LedgerSum, quartersIn, Tally } from "../../core/ledger.js";
import { pace } from "../../core/pace.js";
import type { UsageGroup, UsageQuery, UsageReport, UsageRow } from "../../core/spending.js";
import { NO_USAGE } from "../../core/usage.js";
import { type Caller, seesWholeTenant } from "../access.js";
import type { Engine } from "../engine.js";
import type { Calendar } from "./calendar.js";
import { checkQuery } from "./query.js";
import { accountOf, ledgerOf, usageIn } from "./rows.js";

type Group = Pick<UsageRow, UsageGroup>;

export async function reportUsage(
  engine: Pick<Engine, "store" | "checkOpen">,
  caller: Caller,
  query: UsageQuery,
): Promise<UsageReport> {
  engine.checkOpen();
  const { bounds, by, calendar } = checkQuery(query);
  const scope = scopeOf(caller, query.user);
  const ledger = ledgerOf(engine.store, "usage()");
  const [groups, total] = [new Tally<Group>(), new Tally<object>()];
  for await (const sums of sumsOf(ledger, { ...scope, ...ALL_TIME, ...bounds }, by, calendar)) {
    for (const sum of sums) {
      const group: Record<string, unknown> = {};
      for (const field of by) {
        group[field] = field === "day" ? calendar.periodAt(sum.at as number, "day").name : (sum[field] ?? null);
      }
      if (by.length > 0) groups.add(group, sum);
      total.add({}, sum);
    }
  }
  const rows = groups.sums
    .sort((a, b) => compare(a, b, by))
    .map((sum): UsageRow => ({ ...Object.fromEntries(by.map((field) => [field, sum[field]])), ...usageIn(sum) }));
  return { ...bounds, total: total.sums.map(usageIn)[0] ?? NO_USAGE, rows };
}

function scopeOf(caller: Caller, named: string | undefined): Pick<LedgerQuery, "tenant" | "account"> {
  const { tenant, user: own } = caller.identity;
  const isAdmin = seesWholeTenant(caller);
  if (named === undefined && isAdmin) return { tenant };
  const user = checkId("user", named ?? own);
  if (user !== own && !isAdmin) throw new TSManusError("forbidden", "Only an admin sees another user's usage.");
  return { tenant, account: accountOf({ tenant, user }) };
}

/** Where `by` has `day`, each sum has an `at` within its day. */
async function* sumsOf(
  ledger: Ledger,
  query: Omit<LedgerQuery, "by">,
  by: readonly UsageGroup[],
  calendar: Calendar,
): AsyncGenerator<LedgerSum[]> {
  const fields = by.filter((field) => field !== "day");
  if (query.account !== undefined || !by.includes("user")) {
    const sums = await ledger.sum({ ...query, by: by.includes("day") ? [...fields, "at"] : fields });
    yield sums.sort((a, b) => (a.at ?? 0) - (b.at ?? 0));
    return;
  }
  // A tenant's users may have millions of rows. They are summed a day at a time, so that no query takes long.
  let to = 0;
  for (const at of await quartersIn(ledger, query)) {
    if (at < to) continue;
    to = Math.min(calendar.periodAt(at, "day").to, query.to);
    yield (await ledger.sum({ ...query, from: at, to, by: fields })).map((sum) => Object.assign(sum, { at }));
    await pace();
  }
}

/** Erased users come last. */
function compare(a: Group, b: Group, by: readonly UsageGroup[]): number {
  for (const field of by) {
    const [first, second] = [a[field], b[field]];
    if (first !== second) return !second || (first && first < second) ? -1 : 1;
  }
  return 0;
}
