import { defineAgent } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { calendarOf } from "../../src/runtime/spending/calendar.js";
import { authenticate, served } from "../server/support.js";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { ANN, answer, ending, HOUR, NOON, PRICES, spender } from "./support.js";

const replies = (count, priced = count) => ({
  input: 60 * count,
  output: 40 * count,
  ...(priced && { cost: priced / 10 }),
});

/** Ann runs "a" at noon on the 30th. Ann runs "b" and Bob "a" at 17:00, which in Shanghai is the 31st. Bob runs "a" a day later. */
async function history(store = memoryStore()) {
  const agents = [
    defineAgent({ name: "a", model: scriptedModel(() => answer, { id: "big", prices: PRICES }) }),
    defineAgent({ name: "b", model: scriptedModel(() => answer, { id: "small" }) }),
  ];
  const parts = spender({ store, agents });
  const { ann, bob, clock, runtime } = parts;
  await ending(ann);
  await ending(runtime.as({ ...ANN, tenant: "other" }));
  await clock.advance(5 * HOUR);
  await Promise.all([ann.run("b", "Go"), ending(bob)]);
  await clock.advance(24 * HOUR);
  await ending(bob);
  return parts;
}

it.for(KINDS)("usage() on %s reports by user, agent, model and day, and reads no journal", async (kind, context) => {
  const { admin, store } = await history(await storeAt(freshStoreUrl(context, kind)));
  const reads = [vi.spyOn(store, "read"), vi.spyOn(store, "listRuns")];
  const rows = async (by, rest = {}) => (await admin.usage({ by, ...rest })).rows;
  expect(await admin.usage()).toEqual({ total: replies(4, 3), rows: [] });
  expect(await admin.usage({ by: "user" })).toEqual({
    total: replies(4, 3),
    rows: [
      { user: "ann", ...replies(2, 1) },
      { user: "bob", ...replies(2) },
    ],
  });
  expect(await rows(["model", "agent"])).toEqual([
    { model: "big", agent: "a", ...replies(3) },
    { model: "small", agent: "b", ...replies(1, 0) },
  ]);
  expect(await rows("day")).toEqual([
    { day: "2027-01-30", ...replies(3, 2) },
    { day: "2027-01-31", ...replies(1) },
  ]);
  expect(await rows(["day", "user"], { timeZone: "Asia/Shanghai" })).toEqual([
    { day: "2027-01-30", user: "ann", ...replies(1) },
    { day: "2027-01-31", user: "ann", ...replies(1, 0) },
    { day: "2027-01-31", user: "bob", ...replies(1) },
    { day: "2027-02-01", user: "bob", ...replies(1) },
  ]);
  expect(await rows("user", { from: 0, to: NOON + HOUR })).toEqual([{ user: "ann", ...replies(1) }]);
  for (const read of reads) expect(read).not.toHaveBeenCalled();
});

it("a user gets only their own, and an admin anyone's in the tenant", async () => {
  const { runtime, bob, admin } = await history();
  const own = { total: replies(2), rows: [{ user: "bob", ...replies(2) }] };
  expect([await bob.usage({ by: "user" }), await admin.usage({ by: "user", user: "bob" })]).toEqual([own, own]);
  expect((await bob.usage({ by: "agent" })).rows).toEqual([{ agent: "a", ...replies(2) }]);
  await expect(bob.usage({ user: "ann" })).rejects.toMatchObject({ code: "forbidden" });
  expect(await runtime.usage({ by: "user" })).toEqual({ total: { input: 0, output: 0 }, rows: [] });
});

it.for([
  [{ from: NOON + HOUR }, 3],
  [{ from: new Date(NOON), to: new Date(NOON + 5 * HOUR) }, 1],
  [{ from: "2027-01-30", to: "2027-01-30" }, 3],
  [{ from: "2027-01-31", to: "2027-01-31", timeZone: "Asia/Shanghai" }, 2],
  [{ from: "2027-01-31T01:00+08:00", to: "2027-01-31T17:00:00.001Z" }, 3],
  [{ from: -1, to: Number.POSITIVE_INFINITY }, 4],
] as const)("%j covers %i replies", async ([query, count]) => {
  expect((await (await history()).admin.usage(query)).total.input).toBe(60 * count);
});

it("the report gives its bounds, moved outwards to a quarter of an hour", async () => {
  const report = await (await history()).admin.usage({ from: NOON + 1, to: NOON + 2 });
  expect(report).toEqual({ from: NOON, to: NOON + HOUR / 4, total: replies(1), rows: [] });
});

it.for([
  [{ from: "yesterday" }, /from of usage must be milliseconds/],
  [{ from: "2027-02-30" }, /from of usage must be/],
  [{ to: "2027-01-30T09:00" }, /with an offset/],
  [{ to: new Date(Number.NaN) }, /to of usage must be/],
  [{ to: null }, /to of usage must be/],
  [{ to: NOON / 1_000 }, /It looks like seconds/],
  [{ from: NOON, to: NOON - 1 }, /must not be later/],
  [{ by: "week" }, /by of usage must be "user", "agent", "model" or "day"/],
  [{ timeZone: "Mars" }, /IANA name/],
  [{ form: 0 }, /is not a setting of usage/],
] as const)("%j is refused", async ([query, message]) => {
  const error = await spender()
    .admin.usage(query as any)
    .catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_input", message: expect.stringMatching(message) });
});

it.for([
  ["Asia/Kathmandu", "day", "2027-01-30T18:15Z", "2027-01-30T18:15Z", "2027-01-31T18:15Z"],
  ["America/New_York", "day", "2024-11-03T12:00Z", "2024-11-03T04:00Z", "2024-11-04T05:00Z"],
  ["America/Santiago", "day", "2024-09-08T12:00Z", "2024-09-08T04:00Z", "2024-09-09T03:00Z"],
  ["Pacific/Kiritimati", "month", "2027-12-31T09:59Z", "2027-11-30T10:00Z", "2027-12-31T10:00Z"],
  ["UTC", "month", "2028-02-29T00:00Z", "2028-02-01T00:00Z", "2028-03-01T00:00Z"],
] as const)("in %s, the %s of %s is from %s to %s", ([zone, length, ...times]) => {
  const [time, from, to] = times.map(Date.parse);
  expect(calendarOf(zone).periodAt(time, length)).toMatchObject({ from, to });
});

describe("over HTTP", () => {
  it("GET /v1/usage gives the caller's report", async () => {
    const { api } = await served([], [], { store: (await history()).store, server: { authenticate } });
    const [admin, ann] = [api.as("acme/root/admin"), api.as("acme/ann")];
    expect((await admin.get(`/v1/usage?by=user,day&from=2027-01-31T01:00+08:00&to=${NOON + 6 * HOUR}`)).body).toEqual({
      from: NOON + 5 * HOUR,
      to: NOON + 6 * HOUR,
      total: replies(2, 1),
      rows: [
        { user: "ann", day: "2027-01-30", ...replies(1, 0) },
        { user: "bob", day: "2027-01-30", ...replies(1) },
      ],
    });
    expect((await ann.get("/v1/usage")).body.total).toEqual(replies(2, 1));
    const refused = [
      api.get("/v1/usage"),
      ...["user=bob", "by=week", "to=soon"].map((each) => ann.get(`/v1/usage?${each}`)),
    ];
    expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 403, 400, 400]);
  });

  it("a store without a ledger answers 501", async () => {
    const { api } = await served([], [], { store: Object.assign(memoryStore(), { ledger: undefined }) });
    expect((await api.get("/v1/usage")).status).toBe(501);
  });

  it("a user reads why their run stopped", async () => {
    const budgets = [{ scope: "tenant", period: "day", tokens: 0 }];
    const { api } = await served([], [], { budgets, server: { authenticate } });
    expect(await api.as("acme/ann").run()).toMatchObject({
      reason: "spending_limit",
      error: { message: expect.stringContaining("It resets at") },
    });
  });
});
