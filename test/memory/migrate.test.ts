import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { migrateStore } from "tsmanus/migrate";
import { memoryStore } from "tsmanus/testing";
import { expect, it } from "vitest";
import { indexOf } from "../../src/memory/analysis.js";
import { encode, stepsOf } from "../../src/stores/memories/vectors.js";
import { ANN, fact } from "../../src/testing/contracts/memory/subject.js";
import { note, record, session } from "../../src/testing/contracts/store-subject.js";
import { project } from "../cli/support.js";
import { freshStoreUrl, storeAt } from "../support/databases.js";
import { freshPlace, memoriesIn } from "./servers.js";
import { memoryWith, storageAt } from "./support.js";

const KINDS = ["sqlite", "postgres", "redis"];
const PAIRS = [
  ...KINDS.flatMap((from) => KINDS.filter((to) => to !== from).map((to) => [from, to])),
  ["redis", "pgvector"],
];

const keep = (storage, memory) => storage.upsert(memory, indexOf(memory.text));

async function allIn(storage) {
  const all: any[] = [];
  for await (const stored of storage.contents.all()) all.push(stored);
  return all;
}

/** A store with the run "r", and memories that came from it. */
async function sourceOn(context, kind, crowd = 0) {
  const place = await freshPlace(context, kind);
  await (await storeAt(place)).append({ ...session, entries: [note(1)], run: record("r", { status: "completed" }) });
  const storage = await memoriesIn(place);
  await keep(storage, fact("old", "用户住在北京。"));
  await keep(storage, fact("home", "用户住在杭州。", { replaces: "old", confidence: 0.3 }));
  await keep(storage, fact("odd", "nul\0 😀 \ud800", { tenant: "u\0", visibility: "tenant" }));
  await storage.vectors!.put({ tenant: "t", id: "home" }, "model/3", [0.1, 0.9, -0.3]);
  await storage.vectors!.put({ tenant: "u\0", id: "odd" }, "model/3", undefined);
  for (let i = 0; i < crowd; i++) await keep(storage, fact(`m${i}`, `fact ${i}`, { tenant: `t${i % 5}` }));
  return { place, storage };
}

it.for(PAIRS)("memories go from %s to %s whole, and are found there", async ([source, target], context) => {
  const [from, to] = [await sourceOn(context, source, 210), await freshPlace(context, target)];
  expect(await migrateStore({ from: from.place, to })).toMatchObject({ runs: 1, memories: 212 });
  const store = await memoriesIn(to);
  expect(await allIn(store)).toEqual(await allIn(from.storage));
  const ann = memoryWith({ store }).as("ann");
  expect(await ann.recall("杭州")).toEqual(["用户住在杭州。"]);
  expect(await ann.use("remember", { text: "用户住在杭州" })).toMatch(/^Already/);
  expect(await store.vectors!.search(ANN, "model/3", [1, 9, -3], 1)).toMatchObject([{ score: expect.closeTo(1) }]);
});

it("goes on after an interruption, with what the source has forgotten and embedded since", async (context) => {
  const [{ place: from, storage }, to] = [await sourceOn(context, "sqlite", 150), await freshPlace(context, "sqlite")];
  const onProgress = ({ memories }) => {
    if (memories > 0) throw new Error("interrupted");
  };
  await expect(migrateStore({ from, to, onProgress })).rejects.toThrow("interrupted");
  await storage.delete({ tenant: "u\0" });
  await storage.vectors!.put({ tenant: "t", id: "home" }, "other/2", [1, 2]);
  expect(await migrateStore({ from, to })).toMatchObject({ memories: 151 });
  expect(await allIn(await memoriesIn(to))).toEqual(expect.arrayContaining(await allIn(storage)));
});

it("refuses a target with memories of its own, and keeps them", async (context) => {
  const [{ place: from }, to] = [await sourceOn(context, "sqlite"), await freshPlace(context, "sqlite")];
  const target = await memoriesIn(to);
  await keep(target, fact("theirs", "tea", { source: { sessionId: "x", runId: "unknown" } }));
  await keep(target, fact("home", "another fact of the same id", { source: { sessionId: "x", runId: "unknown" } }));
  for (const id of ["theirs", "home"]) {
    await expect(migrateStore({ from, to })).rejects.toThrow(`the source does not: the memory "${id}"`);
    expect(await target.delete({ tenant: "t", id })).toBe(1);
  }
});

it.for([
  ["a lost memory", (all) => all.slice(1)],
  ["a lost vector", (all) => all.map((each) => ({ ...each, vector: undefined }))],
  ["a changed field", (all) => all.map((each) => ({ ...each, memory: { ...each.memory, confidence: 1 } }))],
] as const)("the check of the copy finds %s", async ([, spoil], context) => {
  const { storage } = await sourceOn(context, "sqlite");
  const { contents } = storageAt();
  const to: any = { contents: { all: contents!.all, restore: (all) => contents!.restore(spoil(all)) } };
  const migration = migrateStore({ from: memoryStore(), to: memoryStore(), memories: { from: storage, to } });
  await expect(migration).rejects.toThrow('differs from the source in the memory "home"');
});

it("leaves memories behind for MySQL only when it is told to", async (context) => {
  const [{ place: from }, to] = [await sourceOn(context, "sqlite"), freshStoreUrl(context, "mysql")];
  const { run, json } = await project();
  const args = ["migrate", "--from", from, "--to", to];
  expect(await run(args)).toMatchObject({ code: 2, stderr: expect.stringContaining("--no-memories") });
  expect(await (await storeAt(to)).listRuns({ limit: 1 })).toEqual([]);
  expect(await json([...args, "--no-memories"])).toMatchObject({ runs: 1, memories: 0 });
});

it("adds no tables to a source without memories", async (context) => {
  const [from, to] = [freshStoreUrl(context, "sqlite"), freshStoreUrl(context, "sqlite")];
  await storeAt(from);
  expect(await migrateStore({ from, to })).toMatchObject({ memories: 0 });
  const db = new Sqlite(from);
  expect(db.prepare("SELECT name FROM sqlite_schema WHERE name LIKE '%memor%'").all()).toEqual([]);
  db.close();
});

it("gets a vector out of SQLite at its own length, though it ends like the padding", async () => {
  const storage = storageAt();
  await keep(storage, fact("a", "tea"));
  const steps = fc.array(fc.oneof(fc.constant(32), fc.constant(0), fc.integer({ min: -127, max: 127 })), {
    maxLength: 80,
    size: "max",
  });
  const property = fc.asyncProperty(fc.constantFrom(0, 1, 4000), steps, async (large, rest) => {
    const vector = [...Array(large).fill(127), ...rest];
    await storage.vectors!.put({ tenant: "t", id: "a" }, "x", vector);
    expect([...(await allIn(storage))[0].vector]).toEqual([...stepsOf(encode(vector))]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
