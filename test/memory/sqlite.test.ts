import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import Sqlite from "better-sqlite3";
import { sqliteStore } from "tsmanus/sqlite";
import { memoryStorageContract } from "tsmanus/testing";
import { expect, it, onTestFinished, vi } from "vitest";
import { fact, put } from "../../src/testing/contracts/memory/subject.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { bytesOf, expectFormat1, memoryWith, seeded, storageAt } from "./support.js";

const newPath = () => join(scratchDir(), "memory.db");

function connect(path) {
  const db = new Sqlite(path);
  onTestFinished(() => void db.close());
  return db;
}

function indexedTokens(db): string[] {
  db.exec("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, tsmanus_memory_terms, row)");
  return db.prepare("SELECT term FROM vocabulary").pluck().all();
}

const contract = memoryStorageContract(
  () => {
    const path = newPath();
    return () => storageAt(path);
  },
  { contents: true },
);
for (const { name, run } of contract) it(name, run);

it("opens a file of format 1", async () => {
  const path = newPath();
  copyFileSync(new URL("fixtures/format-1.db", import.meta.url), path);
  await expectFormat1(storageAt(path));
  expect(indexedTokens(connect(path))).toEqual([]);
});

it("shares a file with the journal, each with its own format", async () => {
  const path = newPath();
  const storage = storageAt(path);
  expect(existsSync(path)).toBe(false);
  await put(storage, fact("a", "tea"));
  await storage.close();
  connect(path).exec("UPDATE tsmanus_memory_format SET version = 99");
  await sqliteStore(path).close();
  await expect(storage.list({ tenant: "t", limit: 1 })).rejects.toMatchObject({ code: "store_format" });
});

it("names a file that is not a database", async () => {
  const path = newPath();
  writeFileSync(path, "not a database ".repeat(20));
  await expect(put(storageAt(path), fact("a", "tea"))).rejects.toMatchObject({
    code: "store_error",
    message: expect.stringContaining(path),
  });
});

it("waits for another writer without blocking the event loop", async () => {
  const path = newPath();
  const storage = storageAt(path);
  await put(storage, fact("a", "tea"));
  const other = connect(path).exec("BEGIN IMMEDIATE");
  setTimeout(() => other.exec("COMMIT"), 100);
  expect(await put(storage, fact("b", "coffee"))).toMatchObject({ id: "b" });
});

it("leaves no byte of what it erased, among other users' memories", async () => {
  const path = newPath();
  const storage = storageAt(path);
  const below = seeded(7);
  const users = Array.from({ length: 8 }, (_, user) => `person-${user}-name`);
  for (let i = 0; i < 4000; i++) {
    const user = below(users.length);
    const text = `secret${user}x${i} 机密${user}号 ${"filler".repeat(below(50))}`;
    const memory = fact(`m${i}`, text, { owner: users[user], replaces: i % 3 ? undefined : `m${below(i)}` });
    await put(storage, memory);
    if (i % 4 === 0) await storage.vectors!.put(memory, "x", [127, ...Buffer.from(`vector${user}x`)]);
  }
  const db = connect(path);
  for (const [user, owner] of users.entries()) {
    // The journal rewrites a file that it shares.
    if (user === 5) db.exec("PRAGMA secure_delete = ON; VACUUM");
    const traces = [`secret${user}x`, `机密${user}号`, `vector${user}x`, owner];
    const before = bytesOf(path);
    expect(traces.filter((trace) => before.includes(trace))).toEqual(traces);
    await storage.delete({ tenant: "t", owner });
    const after = bytesOf(path);
    expect(traces.filter((trace) => after.includes(trace))).toEqual([]);
    expect(db.pragma("integrity_check", { simple: true })).toBe("ok");
  }
  expect(indexedTokens(db)).toEqual([]);
});

it("takes a forgotten memory out of the index's bytes and the log", async () => {
  const { as, path } = memoryWith();
  await as("ann").remember("The user keeps bees");
  const db = connect(path);
  const kept = indexedTokens(db);
  const id = await as("ann").remember("Locker combination 48151623");
  // The index stores only what follows the prefix that a token shares with its neighbour.
  const added = indexedTokens(db).flatMap((token) => (kept.includes(token) ? [] : [token.slice(4)]));
  const traces = () => [...added, "48151623"].filter((trace) => bytesOf(path).includes(trace));
  expect(traces()).toHaveLength(4);
  await as("ann").use("forget", { id });
  expect(traces()).toEqual([]);
});

it("says so when a reader keeps erased bytes in the log, and finishes the next time", async () => {
  const { as, memory, path } = memoryWith();
  await as("ann").remember("Locker combination 48151623");
  const reader = connect(path);
  reader.exec("BEGIN; SELECT * FROM tsmanus_memories");
  let now = performance.now();
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 1000));
  onTestFinished(() => clock.mockRestore());
  await expect(memory.erase({ tenant: "t" })).rejects.toMatchObject({ code: "store_error", retryable: true });
  expect(await as("ann").recall()).toEqual([]);
  reader.exec("COMMIT");
  expect(await memory.erase({ tenant: "t" })).toBe(0);
  expect(bytesOf(path).includes("48151623")).toBe(false);
});

it("uses the space of deleted memories again", async () => {
  const path = newPath();
  const storage = storageAt(path);
  for (let i = 100; i < 200; i++) await put(storage, fact(`m${i}`, `v${i}`, i > 100 ? { replaces: `m${i - 1}` } : {}));
  expect(connect(path).prepare("SELECT count(*) FROM tsmanus_memory_slots").pluck().get()).toBeLessThan(5);
});

it("keeps its index true to its rows through churn", async () => {
  const storage = storageAt();
  const below = seeded(3);
  const live = new Map<string, string[]>();
  for (let i = 0; i < 1500; i++) {
    const victim = [...live.keys()][below(live.size * 3)];
    const terms = [`a${below(8)}`, `b${below(40)}`, `own${i}`];
    if (victim) live.delete(victim);
    await put(storage, fact(`m${i}`, terms.join(" "), { replaces: victim }));
    live.set(`m${i}`, terms);
  }
  for (const term of ["a0", "a7", "b0", "b13", "b39", "own0", "own1499"]) {
    const found = await storage.search({ tenant: "t", user: "ann" }, [term], 1000);
    const expected = [...live].flatMap(([id, terms]) => (terms.includes(term) ? [id] : []));
    expect(found.map(({ memory }) => memory.id).sort()).toEqual(expected.sort());
  }
});

it("holds exactly one of the old and the new fact after kill -9", async () => {
  const path = newPath();
  const script = `
    import { sqliteMemoryStorage } from ${JSON.stringify(pathToFileURL(join(projectRoot, "dist/memory.js")))};
    const storage = sqliteMemoryStorage(process.argv[1]);
    for (let i = 0; ; i++) {
      const [old] = await storage.list({ tenant: "t", limit: 1 });
      const id = crypto.randomUUID();
      await storage.upsert({ ...${JSON.stringify(fact("", ""))}, id, replaces: old?.id }, { terms: ["tea"], fingerprint: id });
      if (i === 30) console.log("busy");
    }`;
  const storage = storageAt(path);
  await put(storage, fact("first", "tea"));
  const writers = [1, 2, 3].map(() => {
    const child = spawn(process.execPath, ["--input-type=module", "-e", script, path], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  });
  await Promise.all(
    writers.map(async (child) => {
      await once(child.stdout, "data");
      child.kill("SIGKILL");
      await once(child, "exit");
    }),
  );
  const memories = await storage.list({ tenant: "t", limit: 10 });
  expect(memories).toEqual([expect.objectContaining({ replaces: expect.any(String) })]);
  expect(await storage.search({ tenant: "t", user: "ann" }, ["tea"], 10)).toMatchObject([{ memory: memories[0] }]);
});
