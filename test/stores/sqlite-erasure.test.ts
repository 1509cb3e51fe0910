import { copyFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { sqliteStore } from "tsmanus/sqlite";
import { expect, it, vi } from "vitest";
import { systemClock } from "../../src/core/clock.js";
import { job, note, record, subjectOf } from "../../src/testing/contracts/store-subject.js";
import { storeAt } from "../support/databases.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { collect, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ALICE, shop } from "./support/history.js";

const bytesOf = (path) => Buffer.concat([path, `${path}-wal`].filter(existsSync).map((each) => readFileSync(each)));
const erasure = (sessionId, head) => ({ tenant: "t", sessionId, head, claims: [{ key: sessionId }] });

it("no byte of erased text is left, in a file that is shared and never rewritten", async () => {
  const writes = fc.array(fc.tuple(fc.nat(29), fc.nat(600)), { minLength: 600, maxLength: 600 });
  const property = fc.asyncProperty(writes, async (list) => {
    const path = join(scratchDir(), "app.db");
    new Sqlite(path).exec("CREATE TABLE orders (id)").close();
    const { store, put } = subjectOf(sqliteStore(path));
    for (const [index, [number, length]] of list.entries()) {
      const [sessionId, text] = [`s${number}`, `<${number}>secret`.repeat(1 + (length % 7 ? length >> 3 : length))];
      const [head] = await store.heads([{ tenant: "t", sessionId }]);
      await put(record(`${sessionId}.${index % 3}`, { sessionId, text }), {
        entries: [note(head + 1, text)],
        claims: [{ key: sessionId, claim: { runId: "r", inputHash: "h", output: text } }],
      });
      // Slots are freed and used again on the way.
      if (index % 50 === 49) await store.erase(erasure(sessionId, head + 1));
    }
    for (let number = 0; number < 30; number += 2) {
      const [head] = await store.heads([{ tenant: "t", sessionId: `s${number}` }]);
      await store.erase(erasure(`s${number}`, head));
    }
    await store.scrub!();
    const found = new Set(
      [
        ...bytesOf(path)
          .toString("latin1")
          .matchAll(/<(\d+)>secret/g),
      ].map(([, n]) => Number(n) % 2),
    );
    await store.close();
    expect([...found]).toEqual([1]);
  });
  await fc.assert(property, { seed: 7, numRuns: 5, endOnFailure: true });
});

it("no byte of a removed or replaced job is left after a scrub", async () => {
  const path = join(scratchDir(), "app.db");
  const store = await storeAt(path);
  const kept = new Map<string, number>();
  const changes = fc.sample(fc.tuple(fc.nat(59), fc.nat(900)), { seed: 7, numRuns: 600 });
  await Promise.all(
    changes.map(async ([number, length], index) => {
      // In many transactions, so that slots are freed and used again on the way.
      for (let turn = 0; turn < index >> 3; turn++) await new Promise(setImmediate);
      const [id, isRemoved] = [`j${number}`, length % 4 === 0];
      if (isRemoved) kept.delete(id);
      else kept.set(id, index);
      const data = { text: `<${index}>secret`.repeat(1 + (length % 7 ? length >> 3 : length)) };
      await store.jobs!.change([{ id, job: isRemoved ? undefined : job(id, { data }) }]);
    }),
  );
  await store.scrub!();
  const text = bytesOf(path).toString("latin1");
  expect(new Set([...text.matchAll(/<(\d+)>secret/g)].map(([, index]) => Number(index)))).toEqual(
    new Set(kept.values()),
  );
});

it("the text of a file of format 1 is erased as well", async () => {
  const path = join(scratchDir(), "app.db");
  copyFileSync(join(projectRoot, "test/stores/fixtures/format-1.db"), path);
  const runtime = shop(sqliteStore(path));
  expect(bytesOf(path).includes("receipt 1")).toBe(true);
  await runtime.as(ALICE).erase({ sessionId: "done" });
  expect(bytesOf(path).includes("receipt 1")).toBe(false);
});

it("a large session is gone at once, and its text is wiped at the next start if no scrub came", async () => {
  const path = join(scratchDir(), "app.db");
  const { store, append } = subjectOf(sqliteStore(path));
  await append(1, { entries: Array.from({ length: 1_200 }, (_, index) => note(index + 1, "secret")) });
  await store.erase(erasure("s", 1_200));
  expect([await collect(store.contents!.sessions()), await append(1)]).toEqual([[], "stored"]);
  await store.close();
  expect(bytesOf(path).includes("secret")).toBe(true);
  const again = await storeAt(path);
  await until(() => expect(bytesOf(path).includes("secret")).toBe(false));
  expect(await again.read({ tenant: "t", sessionId: "s" }, 0, 9)).toEqual([note(1)]);
});

it("the space of pruned sessions is used again", async () => {
  const path = join(scratchDir(), "app.db");
  const { runtime } = setUp(() => "An answer. ".repeat(300), [], { store: sqliteStore(path) });
  const sizes: number[] = [];
  for (let round = 0; round < 4; round++) {
    await Promise.all(Array.from({ length: 50 }, () => runtime.run("a", "hi")));
    await runtime.prune({ olderThanMs: 0 });
    sizes.push(statSync(path).size);
  }
  expect(sizes[3]).toBeLessThan(sizes[0] * 1.1);
});

it("a list of long records is whole, though it is read in parts", async () => {
  const { put, ids } = subjectOf(await storeAt(join(scratchDir(), "app.db")));
  for (const id of "abcde") await put(record(id, { text: "x".repeat(5_000_000) }));
  expect([await ids({ tenant: "t" }), await ids({ before: "e", limit: 2 })]).toEqual([[..."edcba"], [..."dc"]]);
});

it.for([
  ["prune", (runtime) => runtime.prune({ olderThanMs: 0 })],
  ["a tenant's erasure", (runtime) => runtime.erase({ tenant: "default" })],
  ["an export", (runtime) => collect(runtime.export({ tenant: "default" }))],
  ["a search", (runtime) => runtime.runs({ search: "nowhere" })],
] as const)("%s lets the event loop turn", async ([_, work], { onTestFinished }) => {
  const store = sqliteStore(join(scratchDir(), "app.db"));
  const { runtime } = setUp(() => "ok", [], { store });
  await Promise.all(Array.from({ length: 200 }, () => runtime.run("a", "hi")));
  // Each look at the clock counts as a millisecond, so that the machine's speed has no say.
  let [now, turns] = [systemClock.monotonic(), 0];
  const spy = vi.spyOn(systemClock, "monotonic").mockImplementation(() => ++now);
  let immediate = setImmediate(function count() {
    turns++;
    immediate = setImmediate(count);
  });
  onTestFinished(() => {
    spy.mockRestore();
    clearImmediate(immediate);
  });
  await work(runtime);
  expect(turns).toBeGreaterThan(15);
});
