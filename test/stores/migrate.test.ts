import { existsSync } from "node:fs";
import { migrateStore } from "tsmanus/migrate";
import { memoryStore } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { ALL_TIME, DAY_MS } from "../../src/core/ledger.js";
import { claim, job, note, record, session, spent } from "../../src/testing/contracts/store-subject.js";
import { project } from "../cli/support.js";
import { intercepted } from "../crash/support/stores.js";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { goOn, JOBS, makeHistory, WENT_ON } from "./support/history.js";

const PAIRS = KINDS.flatMap((from) => KINDS.filter((to) => to !== from).map((to) => [from, to]));

it.for(PAIRS)(
  "a run that waits for approval on %s is approved and finishes on %s",
  async ([source, target], context) => {
    const [from, to] = [freshStoreUrl(context, source), freshStoreUrl(context, target)];
    await makeHistory(await storeAt(from));
    await (await storeAt(from)).jobs!.change(JOBS.map((each) => ({ id: each.id, job: each })));
    expect(await migrateStore({ from, to })).toMatchObject({ sessions: 2, runs: 2, claims: 3, jobs: 2 });
    expect(await (await storeAt(to)).jobs!.list({ tenant: JOBS[0].tenant, limit: 9 })).toEqual(JOBS);
    expect(await goOn(await storeAt(to))).toEqual(WENT_ON);
  },
);

/** More of everything than fits a page. The first session is long, and has a checkpoint. */
async function filled() {
  const store = memoryStore();
  const long = Array.from({ length: 1_100 }, (_, index) => note(index + 1, "长".repeat(index % 400 ? 1 : 600_000)));
  await store.append({ ...session, entries: long, checkpoint: 777 });
  for (let index = 0; index < 230; index++) {
    const sessionId = `s${(index * 7) % 230}`;
    const claims = [{ key: sessionId, claim: { ...claim, runId: sessionId } }];
    await store.append({ ...session, sessionId, entries: [note(1)], run: record(sessionId, { sessionId }), claims });
    await store.jobs!.change([{ id: sessionId, job: job(sessionId) }]);
    const user = index % 5 ? sessionId : undefined;
    await store.ledger!.add([
      spent({ at: (index % 3) * DAY_MS, account: sessionId.padEnd(32), user, cost: index / 7 }),
    ]);
  }
  return store;
}
const FILLED = { sessions: 231, entries: 1_330, runs: 230, claims: 230, jobs: 230, spending: 230 };
const order = async (store) => (await store.listRuns({ limit: 999 })).map(({ summary }) => summary.runId);

it.for(KINDS)(
  "a copy to %s that is interrupted in each part goes on, and keeps order and checkpoints",
  async (kind, context) => {
    const [from, to] = [await filled(), await storeAt(freshStoreUrl(context, kind))];
    for (const what of ["entries", "sessions", "claims", "jobs", "spending", "runs"]) {
      const onProgress = (progress) => {
        if (progress.stage === "copy" && progress[what] > 40) throw new Error("interrupted");
      };
      await expect(migrateStore({ from, to, onProgress })).rejects.toThrow("interrupted");
    }
    expect(await order(to)).toHaveLength(200);
    expect(await migrateStore({ from, to })).toMatchObject(FILLED);
    expect([await order(to), await to.lastCheckpoint(session)]).toEqual([await order(from), 777]);
    const total = await to.ledger!.sum({ tenant: "t", ...ALL_TIME, by: [] });
    expect(total).toMatchObject([{ input: 2_300, cost: expect.closeTo((229 * 230) / 14) }]);
    const back = memoryStore();
    expect(await migrateStore({ from: to, to: back })).toMatchObject(FILLED);
    expect(await order(back)).toEqual(await order(from));
  },
);

it("follows a source that was used after an earlier copy", async () => {
  const [from, to] = [await filled(), memoryStore()];
  await migrateStore({ from, to });
  const run = { ...record("s0", { sessionId: "s0", status: "completed" }), lastSeq: 2 };
  await from.append({ ...session, sessionId: "s0", entries: [note(2)], run, claims: [{ key: "s0" }] });
  await from.ledger!.add([spent({ account: "s0".padEnd(32), user: undefined })]);
  expect(await migrateStore({ from, to })).toMatchObject({ ...FILLED, entries: 1_331, claims: 229 });
  expect([(await to.getRun("s0"))?.summary.status, await to.getClaim("s0")]).toEqual(["completed", undefined]);
});

it("leaves the ledger behind where the target has none", async () => {
  const to = Object.assign(memoryStore(), { ledger: undefined });
  expect(await migrateStore({ from: await filled(), to })).toMatchObject({ ...FILLED, spending: 0 });
});

it("copies between stores that have no `jobs`", async () => {
  const [from, to] = [await filled(), memoryStore()].map((store) => Object.assign(store, { jobs: undefined }));
  expect(await migrateStore({ from, to })).toMatchObject({ ...FILLED, jobs: 0 });
});

describe("it refuses, and copies nothing", () => {
  it.for([
    ["another session", (to) => to.append({ ...session, sessionId: "mine", entries: [note(1)] }), /"mine"/],
    ["other entries", (to) => to.append({ ...session, sessionId: "s0", entries: [note(1, "mine")] }), /"s0"/],
    [
      "a session that has gone on",
      (to) => to.append({ ...session, sessionId: "s0", entries: [note(1), note(2)] }),
      /"s0"/,
    ],
    ["another run", (to) => to.contents.restore([record("mine")], []), /the run mine/],
    ["another key", (to) => to.contents.restore([], [{ key: "k", claim }]), /a key of the run r/],
    ["another job", (to) => to.jobs.change([{ id: "mine", job: job("mine") }]), /a signal of the tenant "t"/],
    ["other spending", (to) => to.ledger.add([spent()]), /spending of the tenant "t"/],
    ["another version of a job", (to) => to.jobs.change([{ id: "s0", job: job("s0", { version: "2" }) }]), /a signal/],
    [
      "no place for jobs",
      (to) => Object.assign(to, { jobs: undefined }),
      /has no `jobs`, and the source holds a signal/,
    ],
  ] as const)("a target with %s", async ([, add, what]) => {
    const to = memoryStore();
    await add(to);
    const error = await migrateStore({ from: await filled(), to }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "invalid_config", message: expect.stringMatching(what) });
    expect(await to.heads([session])).toEqual([0]);
  });

  it("a source with a live lease, until it has ended", async (context) => {
    const [from, to] = [memoryStore(), freshStoreUrl(context, "sqlite")];
    await from.append({ ...session, entries: [note(1)], run: record("r", { owner: "me" }), leaseMs: 600_000 });
    await expect(migrateStore({ from, to })).rejects.toMatchObject({ code: "session_busy" });
    expect(existsSync(to)).toBe(false);
    await from.renew("me", ["r"], -1);
    await migrateStore({ from, to });
    expect(await (await storeAt(to)).getRun("r")).toMatchObject({ owner: "me", leased: false });
  });

  it.for(KINDS)("a source on %s that does not exist, and does not create it", async (kind, context) => {
    const from = freshStoreUrl(context, kind);
    for (const _ of [1, 2])
      await expect(migrateStore({ from, to: memoryStore() })).rejects.toThrow("There is no store at");
  });
});

describe("the verification finds", () => {
  const keeping = (to, restore) =>
    Object.assign(
      intercepted(to, (_write, pass) => pass()),
      { contents: { ...to.contents, restore } },
    );
  it.for([
    [
      "a changed entry",
      (to) =>
        intercepted(to, (write, pass) =>
          pass({ ...write, entries: write.entries.map((entry) => ({ ...entry, at: entry.seq === 900 ? 2 : 1 })) }),
        ),
      /session "s"/,
    ],
    [
      "a lost checkpoint",
      (to) => intercepted(to, (write, pass) => pass({ ...write, checkpoint: undefined })),
      /session "s"/,
    ],
    [
      "runs out of order",
      (to) => keeping(to, (runs, claims) => to.contents.restore(runs.toReversed(), claims)),
      /the run/,
    ],
    ["a lost key", (to) => keeping(to, (runs, claims) => to.contents.restore(runs, claims.slice(1))), /a key/],
    ["a lost job", (to) => Object.assign(to, { jobs: { ...to.jobs, change: async () => true } }), /a signal/],
    ["lost spending", (to) => Object.assign(to, { ledger: { ...to.ledger, add: async () => {} } }), /spending/],
  ] as const)("%s", async ([, spoil, what]) => {
    const store = memoryStore();
    const to = spoil(store);
    to.contents ??= store.contents;
    to.jobs ??= store.jobs;
    await expect(migrateStore({ from: await filled(), to })).rejects.toThrow(new RegExp(`differs .*${what.source}`));
  });

  it("a source that is written meanwhile", async () => {
    const from = await filled();
    const onProgress = ({ stage, sessions }) => {
      if (stage === "verify" && sessions === 0) void from.append({ ...session, sessionId: "late", entries: [note(1)] });
    };
    await expect(migrateStore({ from, to: memoryStore(), onProgress })).rejects.toThrow(/differs .*"late"/);
  });
});

it("the command moves a store to PostgreSQL, where the other commands find it", async (context) => {
  const p = await project();
  const url = new URL(freshStoreUrl(context, "postgres"));
  url.password ||= "hunter2";
  const { runId } = await p.json(["run", "Say hello", "--store", "old.db"]);
  const migrated = await p.run(["migrate", "--from", "old.db", "--to", url.href]);
  expect(migrated).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Copied and verified: sessions 1, .*runs 1/),
  });
  const env = { TSMANUS_STORE: url.href };
  expect(await p.json(["runs"], { env })).toMatchObject([{ runId, status: "completed" }]);
  expect(await p.json(["run", "And again"], { env })).toMatchObject({ status: "completed" });
  const refused = await p.run(["migrate", "--from", "old.db"], { env });
  expect(refused).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/:\*\*\*@.* holds data that the source does not/),
  });
  expect(refused.stderr).not.toContain(`:${url.password}@`);
});
