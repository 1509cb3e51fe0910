import { existsSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { collect } from "../support/runtime.js";
import { ANN, ending, HOUR, NOON, spender, usage } from "./support.js";

const budgets = [{ scope: "user", period: "day", tokens: 100 }];
const one = { ...usage, cost: 0.1 };

async function exported(view, scope) {
  return (await collect(view.export(scope))).map((line) => JSON.parse(line)).filter(({ kind }) => kind === "spending");
}

describe.each(KINDS)("on %s", (kind) => {
  it("erasing a session or oneself, or pruning, resets no budget", async (context) => {
    const { runtime, ann } = spender({ budgets, store: await storeAt(freshStoreUrl(context, kind)) });
    const { sessionId } = await ann.run("a", "Go");
    await ann.erase({ sessionId });
    expect([await ending(ann), (await ann.usage({ by: "user" })).rows]).toEqual([
      "spending_limit",
      [{ user: "ann", ...one }],
    ]);
    await ann.erase({ user: "ann" });
    await runtime.prune({ olderThanMs: 0 });
    expect(await ending(ann)).toBe("spending_limit");
  });

  it("an erased user's name leaves reports and exports for good, and the tenant's total stays", async (context) => {
    const { ann, bob, admin, clock } = spender({ store: await storeAt(freshStoreUrl(context, kind)) });
    const [{ sessionId }] = await Promise.all([ann.run("a", "Go"), ending(bob)]);
    const row = { kind: "spending", ...ANN, agent: "a", model: "scripted", at: NOON, usage: one };
    expect([await exported(ann, { user: "ann" }), await exported(ann, { sessionId })]).toEqual([[row], []]);
    await admin.erase({ user: "ann" });
    expect(await exported(admin, { user: "ann" })).toEqual([]);
    expect(new Set((await exported(admin, { tenant: "acme" })).map(({ user }) => user))).toEqual(
      new Set(["bob", null]),
    );
    await clock.advance(HOUR);
    await ending(ann);
    expect(await admin.usage({ by: "user" })).toEqual({
      total: { input: 180, output: 120, cost: 0.3 },
      rows: ["ann", "bob", null].map((user) => ({ user, ...one })),
    });
  });

  it("erasing a tenant removes its rows, and no other's", async (context) => {
    const { runtime, ann, admin, store } = spender({ store: await storeAt(freshStoreUrl(context, kind)) });
    await Promise.all([ending(ann), ending(runtime)]);
    await admin.erase({ tenant: "acme" });
    expect([await store.ledger.tenants(), (await ann.usage()).total.input]).toEqual([["default"], 0]);
    expect((await runtime.usage()).total).toEqual(one);
  });
});

it("no byte of an erased user's name is left in the SQLite file, though their rows have moved between pages", async (context) => {
  const path = freshStoreUrl(context, "sqlite");
  const { runtime, admin, store, clock } = spender({ store: await storeAt(path) });
  const users = Array.from({ length: 12 }, (_, index) => `<${index}>name`);
  for (let round = 0; round < 20; round++) {
    // Each session goes at once, so that only the ledger has the names.
    for (const user of users) {
      const view = runtime.as({ ...ANN, user });
      await view.erase({ sessionId: (await view.run("a", "Go")).sessionId });
    }
    await clock.advance(HOUR);
  }
  for (const user of users.slice(1)) await admin.erase({ user });
  const bytes = Buffer.concat([path, `${path}-wal`].filter(existsSync).map((each) => readFileSync(each)));
  expect(users.filter((user) => bytes.includes(user))).toEqual([users[0]]);
  expect([await store.ledger.tenants(), (await admin.usage()).total.input]).toEqual([["acme"], 240 * 60]);
});
