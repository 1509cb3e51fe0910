import { readFileSync } from "node:fs";
import pg from "pg";
import { postgresMemoryStorage, postgresStore } from "tsmanus/postgres";
import { expect, it, onTestFinished } from "vitest";
import { ANN, fact, put } from "../../src/testing/contracts/memory/subject.js";
import { postgres } from "../support/postgres.js";
import { fill, memoriesIn, withPgvector } from "./servers.js";
import { expectFormat1 } from "./support.js";

const TABLES =
  "SELECT table_schema || '.' || table_name AS name FROM information_schema.tables WHERE table_name LIKE '%tsmanus%'";

function poolOn(url, options = {}) {
  const pool = new pg.Pool({ connectionString: url, ...options });
  // `end` resolves before the connections are closed, so dropping the database may still cut one.
  onTestFinished(() => pool.on("error", () => {}).end());
  return pool;
}

/** A pool that notes the queries that go through it. */
function watched(url) {
  const queries: any[] = [];
  const pool = poolOn(url, { max: 1 }).on("connect", (client: any) => {
    const query = client.query.bind(client);
    client.query = (config, ...rest) => queries.push(config) && query(config, ...rest);
  });
  return { pool, queries };
}

it("uses the host's pool, whatever its parsers and isolation level, and leaves it open", async (context) => {
  const { url } = await postgres(context);
  const types = { getTypeParser: () => () => "the host's" };
  const pool = poolOn(url, { types, options: "-c default_transaction_isolation=serializable -c search_path=nowhere" });
  const storage = postgresMemoryStorage(pool, { schema: "Agent-1" });
  await put(storage, fact("old", "milk"));
  const twins = await Promise.all([..."abcdef"].map((id) => put(storage, fact(id, "tea"))));
  const heirs = await Promise.all([..."ghijkl"].map((id) => put(storage, fact(id, id, { replaces: "old" }))));
  expect([new Set(twins.map((twin) => twin!.id)).size, heirs.filter(Boolean).length]).toEqual([1, 1]);
  await storage.close();
  expect([pool.listenerCount("error"), (await pool.query("SELECT 1")).rowCount]).toEqual([0, 1]);
});

it("keeps to its schema, holds jsonb, and leaves no row of what it erased", async (context) => {
  const { url, query } = await postgres(context);
  const storage = await memoriesIn(url);
  for await (const _ of storage.contents!.all());
  expect(await query(TABLES)).toEqual([]);
  await fill(storage, [fact("a", "绿茶 tea"), fact("b", "tea", { visibility: "tenant" })]);
  await put(storage, fact("c", "tea milk", { replaces: "b" }));
  expect(await query("SELECT memory->>'text' AS text FROM tsmanus.tsmanus_memories ORDER BY number")).toEqual([
    { text: "绿茶 tea" },
    { text: "tea milk" },
  ]);
  await storage.delete({ tenant: "t" });
  const filled: string[] = [];
  for (const { name } of await query(TABLES)) if ((await query(`TABLE ${name}`)).length > 0) filled.push(name);
  expect(filled).toEqual(["tsmanus.tsmanus_memory_format"]);
});

it("refuses a later format, which the journal beside it does not mind", async (context) => {
  const { url, query } = await postgres(context);
  await put(await memoriesIn(url), fact("a", "tea"));
  await query("INSERT INTO tsmanus.tsmanus_memory_format VALUES (99)");
  await expect((await memoriesIn(url)).delete({ tenant: "t" })).rejects.toMatchObject({ code: "store_format" });
  expect(await query("SELECT FROM tsmanus.tsmanus_memories")).toHaveLength(1);
  const store = postgresStore(url);
  expect(await store.listRuns({ limit: 1 }).finally(() => store.close())).toEqual([]);
});

it("opens format 1", async (context) => {
  const { url, query } = await postgres(context);
  await query(readFileSync(new URL("fixtures/format-1.sql", import.meta.url), "utf8"));
  await expectFormat1(await memoriesIn(url));
});

it("reads about as many pages for a search, among ten times as many other memories", async (context) => {
  const { pool, queries } = watched((await postgres(context)).url);
  const storage = postgresMemoryStorage(pool);
  await fill(
    storage,
    Array.from({ length: 20 }, (_, i) => fact(`own${i}`, `tea x${i}`)),
  );
  let count = 0;
  async function pagesAmong(others) {
    for (; count < others; count += 500) {
      const ids = Array.from({ length: 500 }, (_, i) => count + i);
      await fill(
        storage,
        ids.map((i) => fact(`m${i}`, `tea y${i}`, i % 4 ? { tenant: "u" } : { owner: "bob" })),
      );
      await fill(
        storage,
        ids.slice(0, 100).map((i) => fact(`n${i}`, `unrelated z${i}`)),
      );
    }
    const search = async () => {
      queries.length = 0;
      expect(await storage.search(ANN, ["tea", "x1"], 30)).toHaveLength(20);
      expect(await storage.list({ tenant: "t", visibleTo: "ann", limit: 1 })).toHaveLength(1);
      expect(await storage.vectors!.missing(ANN, "x", 16)).toEqual([]);
    };
    const totals: number[] = [];
    for (const statistics of ["SELECT", "ANALYZE"]) {
      await pool.query(statistics);
      await search();
      let pages = 0;
      for (const { text, values } of queries.splice(0)) {
        const { rows } = await pool.query(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${text}`, values);
        const [{ Plan }] = rows[0]["QUERY PLAN"];
        pages += Plan["Shared Hit Blocks"] + Plan["Shared Read Blocks"];
      }
      totals.push(pages);
    }
    return Math.max(...totals);
  }
  const [few, many] = [await pagesAmong(500), await pagesAmong(5000)];
  expect(many).toBeLessThan(few * 1.6);
}, 120_000);

it("compares vectors in pgvector, and finds the same before it comes and after it goes", async (context) => {
  const { url, admin, create } = await withPgvector(context, false);
  const vectors = { a: [1, 0, 0], b: [0, 0, 0], c: [3, 4, 0], d: [-1, 1, 1], e: [0, 0, 0] };
  const { pool, queries } = watched(url);
  const storage = postgresMemoryStorage(pool);
  async function add(...ids) {
    for (const id of ids) await storage.vectors!.put((await put(storage, fact(id, id)))!, "x", vectors[id]);
  }
  async function nearest() {
    await storage.close();
    queries.length = 0;
    const matches = await storage.vectors!.search(ANN, "x", [2, 0, 0], 9);
    const scores = Object.fromEntries(matches.map(({ memory, score }) => [memory.id, Number(score.toFixed(2))]));
    return { scores, inServer: queries.some(({ text }) => text.includes("cosine_distance")) };
  }
  await add("a", "b");
  expect(await nearest()).toEqual({ scores: { a: 1, b: 0 }, inServer: false });
  await create();
  await storage.close();
  await add("c", "d", "e");
  expect(await admin("SELECT FROM tsmanus.tsmanus_memory_vectors WHERE embedding IS NOT NULL")).toHaveLength(3);
  const scores = { a: 1, b: 0, c: 0.6, d: -0.58, e: 0 };
  expect(await nearest()).toEqual({ scores, inServer: true });
  await admin("DROP EXTENSION vector");
  expect(await nearest()).toEqual({ scores, inServer: false });
});
