import {
  ALL_TIME,
  type Counts,
  DAY_MS,
  LEDGER_FIELDS,
  type Ledger,
  type LedgerQuery,
  MAX_LABEL_CHARS,
  QUARTER_MS,
} from "../../core/ledger.js";
import type { Append } from "../../core/store.js";
import { type Checks, same } from "./check.js";
import { NAMES, race, raceWrites } from "./store-races.js";
import { claim, note, type StoreSubject, session, spent } from "./store-subject.js";

const [ANN, BOB] = [spent().account, "b".repeat(32)];

interface LedgerSubject extends StoreSubject {
  readonly ledger: Ledger;
  /** For each sum, the fields of `by` and then `input`. Sorted. */
  inputs(query?: Partial<LedgerQuery>): Promise<unknown[][]>;
}

function times(factor: number): Counts {
  const { input, output, cached, cacheWritten, reasoning, cost, estimated } = spent();
  const counts = Object.entries({ input, output, cached, cacheWritten, reasoning, cost, estimated });
  return Object.fromEntries(counts.map(([name, count]) => [name, count * factor])) as Counts;
}

const CHECKS: Checks<LedgerSubject> = {
  async "adds an append's spending only if it is stored"({ ledger, append, inputs }) {
    same([await inputs(), await inputs({ by: ["user"] }), await ledger.tenants()], [[], [], []]);
    const spending = [spent()];
    const outcomes = await Promise.all([
      append(1, { spending: [spent(), spent()] }),
      append(9, { spending }),
      append(1, { sessionId: "other", spending, claims: [{ key: "k", heldBy: "nobody", claim }] }),
    ]);
    same(outcomes, ["stored", "seq_conflict", "claim_conflict"]);
    await append(2, { spending });
    await append(3, { spending: [] });
    for (const account of [ANN, undefined])
      same(await ledger.sum({ tenant: "t", account, ...ALL_TIME, by: [] }), [times(3)]);
  },

  async "sums spending by any fields, within a time and an account"({ ledger, inputs }) {
    await ledger.add([]);
    await ledger.add([
      spent({ input: 1 }),
      spent({ input: 2, at: QUARTER_MS, model: "M" }),
      spent({ input: 4, at: QUARTER_MS, account: BOB, user: "bob", agent: "a " }),
      spent({ input: 8, at: 2 * QUARTER_MS, account: BOB, user: "bob" }),
      spent({ input: 16, tenant: "T" }),
    ]);
    const expected: [Partial<LedgerQuery>, ...unknown[][]][] = [
      [{}, [15]],
      [{ account: BOB }, [12]],
      [{ from: QUARTER_MS, to: 2 * QUARTER_MS }, [6]],
      [{ from: QUARTER_MS, to: 2 * QUARTER_MS, by: ["user"] }, ["ann", 2], ["bob", 4]],
      [{ account: BOB, to: 2 * QUARTER_MS, by: ["user", "at"] }, ["bob", QUARTER_MS, 4]],
      [{ by: ["account"] }, [ANN, 3], [BOB, 12]],
      [{ by: ["model", "agent"] }, ["M", "a", 2], ["m", "a ", 4], ["m", "a", 9]],
      [{ tenant: "T", by: ["at"] }, [0, 16]],
      [{ account: "c".repeat(32) }],
    ];
    for (const [query, ...sums] of expected) same(await inputs(query), sums);
    same((await ledger.tenants()).sort(), ["T", "t"]);
  },

  async "keeps any name in the ledger, and large and small counts"({ ledger }) {
    const name = (length: number): string => `"\\'); -- 😀`.padEnd(length, "长");
    const labels = { agent: name(MAX_LABEL_CHARS), model: "长".repeat(MAX_LABEL_CHARS) };
    const row = spent({ ...labels, tenant: name(256), user: name(256), input: 2 ** 48 + 1, cost: 1.25e-9 });
    await ledger.add([row]);
    await ledger.add([{ ...row, ...times(0) }]);
    const { tenant, ...rest } = row;
    same([await ledger.sum({ tenant, ...ALL_TIME, by: LEDGER_FIELDS }), await ledger.tenants()], [[rest], [tenant]]);
  },

  async "loses no spending when two stores add to the same rows"(subject) {
    const appendOf = (name: string, sessionId: string, seq: number): Append => ({
      ...session,
      sessionId,
      entries: [note(seq)],
      spending: [spent({ agent: name }), spent({ account: BOB })],
    });
    for (const seq of [1, 2, 3]) {
      await raceWrites(subject, (each, name, side) => each.append(appendOf(name, `${name} ${side}`, seq)));
      await race(subject, (name) => appendOf(name, name, seq));
    }
    const each = 9 * spent().input;
    same(
      await subject.inputs({ account: ANN, by: ["agent"] }),
      NAMES.toSorted().map((name) => [name, each]),
    );
    same(await subject.inputs(), [[2 * NAMES.length * each]]);
  },

  async "forgets a user's name and keeps the counts, which outlive their session too"({
    store,
    ledger,
    append,
    inputs,
  }) {
    const many = Array.from({ length: 1_100 }, (_, index) => spent({ at: index * QUARTER_MS, input: 1 }));
    await append(1, { spending: [...many, spent({ account: BOB, user: "bob" }), spent({ tenant: "other" })] });
    await store.erase({ ...session, head: 1, claims: [] });
    await ledger.forget("t", ANN);
    same(await inputs({ by: ["user"] }), [
      ["bob", 10],
      [undefined, 1_100],
    ]);
    same([await inputs({ account: ANN }), await inputs()], [[[1_100]], [[1_110]]]);
    same(await inputs({ tenant: "other", by: ["user"] }), [["ann", 10]]);
    await ledger.add([spent({ input: 1 })]);
    same(await inputs({ account: ANN, by: ["user"] }), [
      ["ann", 2],
      [undefined, 1_099],
    ]);
  },

  async "erases one tenant's spending"({ ledger, inputs }) {
    await ledger.add([spent(), spent({ at: 400 * DAY_MS }), spent({ tenant: "other" })]);
    await ledger.erase("t");
    await ledger.erase("none");
    same([await inputs(), await inputs({ by: ["user"] }), await inputs({ account: ANN })], [[], [], []]);
    same([await ledger.tenants(), await inputs({ tenant: "other", by: ["user"] })], [["other"], [["ann", 10]]]);
  },
};

/** A store without a `ledger` passes them all. */
export const LEDGER_CHECKS: Checks<StoreSubject> = Object.fromEntries(
  Object.entries(CHECKS).map(([name, check]) => [
    `${name}, if it has a \`ledger\``,
    async (subject: StoreSubject): Promise<void> => {
      const { ledger } = subject.store;
      if (!ledger) return;
      const inputs: LedgerSubject["inputs"] = async ({ by = [], ...query } = {}) => {
        const sums = await ledger.sum({ tenant: "t", ...ALL_TIME, by, ...query });
        const rows = sums.map((sum) => [...by.map((field) => sum[field]), sum.input]);
        return rows.sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
      };
      await check({ ...subject, ledger, inputs });
    },
  ]),
);
