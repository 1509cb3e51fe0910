import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { sqlTool } from "tsmanus/toolkit";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { postgres } from "../support/postgres.js";
import { until } from "../support/until.js";
import { Refusal, refusal, use } from "./support.js";

const SCHEMA = `CREATE TABLE orders (id integer PRIMARY KEY, city text, cents bigint);
  INSERT INTO orders VALUES (1, '北京', 9007199254740993), (2, NULL, 5);`;
const ORDERS = '["id","city","cents"]\n[1,"北京","9007199254740993"]\n[2,null,5]\n[2 rows.]';
const NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

function asker(database, options) {
  const tool = sqlTool({ database, ...options });
  return { tool, ask: (sql, signal?) => use(tool, { sql }, signal) };
}

async function onSqlite(_context, options = {}) {
  const folder = scratchDir();
  const path = join(folder, "shop.db");
  const owner = new Database(path, { timeout: 0 }).exec(SCHEMA);
  onTestFinished(() => void owner.close());
  // A reader holds a lock for as long as it lives.
  async function isBusy() {
    try {
      return !owner.exec("BEGIN EXCLUSIVE; COMMIT");
    } catch {
      return true;
    }
  }
  return { ...asker(path, options), folder, path, owner, isBusy };
}

async function onPostgres(context, options = {}) {
  const server = await postgres(context);
  await server.query(SCHEMA);
  const others = "SELECT FROM pg_stat_activity WHERE usename = user AND query LIKE 'FETCH%'";
  return { ...asker(server.url, options), ...server, isBusy: async () => (await server.query(others)).length > 0 };
}

describe.each([
  ["SQLite", onSqlite],
  ["PostgreSQL", onPostgres],
])("%s", (_, open) => {
  test("gives exact rows, its own tables, and the database's errors", async (context) => {
    const { ask, tool } = await open(context);
    expect(await ask("-- all; of them\nSELECT * FROM orders ORDER BY id; ")).toBe(ORDERS);
    expect(await ask("SELECT ';DROP' AS a, 1.5 AS a")).toBe('["a","a"]\n[";DROP",1.5]\n[1 row.]');
    expect(await ask("SELECT id FROM orders WHERE id < 0")).toBe('["id"]\n[0 rows.]');
    expect(await ask(tool.description.split("run: ")[1])).toContain("cents");
    expect(await refusal(ask("SELECT nope FROM orders"))).toContain("nope");
  });

  test("stops an endless result at the caps, and says so", async (context) => {
    const { ask } = await open(context, { maxRows: 2, maxChars: 100 });
    expect(await ask(`${NUMBERS} SELECT i FROM n`)).toMatch(
      /^\["i"\]\n\[1\]\n\[2\]\n\[Only the first 2 rows; there are more/,
    );
    expect(await ask("SELECT id FROM orders")).toMatch(/\[2 rows.\]$/);
    expect(await ask(`SELECT '${"x".repeat(60)}' AS a FROM orders`)).toContain("Only the first 1 row;");
    expect(await ask(`SELECT '${"😀".repeat(500)}' AS a, 7 AS b`)).toMatch(
      /\["😀{20,45}…\[cut\]",7\]\n\[1 row. Long values were cut.\]$/u,
    );
  });

  test("an endless query ends with its time, or with a cancel", async (context) => {
    const endless = `${NUMBERS} SELECT count(*) FROM orders, n`;
    const hurried = await open(context, { timeoutMs: 3000 });
    expect(await refusal(hurried.ask(endless))).toContain("stopped after 3 s");
    await until(async () => expect(await hurried.isBusy()).toBe(false), 10_000);

    const { ask, isBusy } = await open(context, { timeoutMs: 100_000 });
    const cancel = new AbortController();
    const call = ask(endless, cancel.signal);
    await until(async () => expect(await isBusy()).toBe(true), 20_000);
    cancel.abort(new Error("cancelled"));
    await expect(call).rejects.toThrow("cancelled");
    await until(async () => expect(await isBusy()).toBe(false), 10_000);
  });
});

const WRITES = [
  "DELETE FROM orders",
  "DELETE FROM orders RETURNING id",
  "WITH a AS (SELECT 1) UPDATE orders SET cents = 0 RETURNING id",
  "SELECT 1; DELETE FROM orders",
  "SELECT 1; COMMIT; DELETE FROM orders",
  "COMMIT",
  "DROP TABLE orders",
  "CREATE TEMP TABLE t AS SELECT 1",
];

describe("SQLite alone", () => {
  test("refuses whatever writes or opens another file", async (context) => {
    const { ask, folder, path } = await onSqlite(context);
    const before = readFileSync(path);
    const own = [
      `VACUUM INTO '${folder}/copy.db'`,
      `ATTACH '${path}' AS again`,
      `SELECT load_extension('${folder}/none')`,
    ];
    const pragmas = ["PRAGMA user_version = 3", "PRAGMA journal_mode = WAL", "PRAGMA query_only = OFF"];
    for (const sql of [...WRITES, ...own, ...pragmas])
      expect(await refusal(ask(sql))).toMatch(/Only one statement|not authorized/);
    expect([readdirSync(folder), readFileSync(path).equals(before)]).toEqual([["shop.db"], true]);
    expect(await ask("PRAGMA table_info(orders)")).toContain('"cents"');
  }, 120_000);

  test("reads a database that another process is writing", async (context) => {
    const { ask, owner } = await onSqlite(context);
    owner.exec("PRAGMA journal_mode = WAL; INSERT INTO orders VALUES (3, x'00ff', 1e999); BEGIN; DELETE FROM orders");
    expect(await ask("SELECT * FROM orders WHERE id = 3")).toContain('[3,"\\\\x00ff","Infinity"]');
  });

  test("a query that takes too much memory is killed", async (context) => {
    const { ask } = await onSqlite(context, { timeoutMs: 50_000 });
    expect(await refusal(ask(`${NUMBERS} SELECT group_concat(hex(zeroblob(500000))) FROM n`))).toContain(
      "512 MB of memory",
    );
  });

  test("a missing file is the tool's error, and is not made", async () => {
    const path = join(scratchDir(), "missing.db");
    const error = await asker(path, {})
      .ask("SELECT 1")
      .catch((thrown) => thrown);
    expect([error instanceof Refusal, error.message, existsSync(path)]).toEqual([
      false,
      expect.stringContaining("cannot be read"),
      false,
    ]);
  });
});

describe("PostgreSQL alone", () => {
  test("refuses whatever writes, although the role owns the data", async (context) => {
    const { ask, query } = await onPostgres(context);
    await query(`CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING id';
      CREATE PROCEDURE purge() LANGUAGE sql AS 'DELETE FROM orders'`);
    const own = [
      "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
      "SELECT * INTO copy FROM orders",
      "SELECT * FROM orders FOR UPDATE",
      "SET transaction_read_only = off",
      "EXPLAIN ANALYZE DELETE FROM orders",
      "DO $$ BEGIN DELETE FROM orders; END $$",
      "CALL purge()",
      "COPY orders TO STDOUT",
      "SELECT wipe()",
      "SELECT set_config('transaction_read_only', 'off', true), wipe()",
    ];
    for (const sql of [...WRITES, ...own])
      expect(await refusal(ask(sql))).toMatch(/Only one statement|read-write mode/);
    // Some versions let these pass in a read-only transaction.
    const gaps = ["SELECT lo_create(0)", "SELECT set_config('transaction_read_only', NULL, true), wipe()"];
    for (const sql of gaps) await ask(sql).catch(() => undefined);
    expect(await ask("SELECT * FROM orders ORDER BY id")).toBe(ORDERS);
    expect(await query("SELECT oid FROM pg_largeobject_metadata")).toEqual([]);
  });

  test("no sequence moves, which a rollback would not take back", async (context) => {
    const { ask, query } = await onPostgres(context);
    await query("CREATE SEQUENCE s");
    for (const sql of [
      "SELECT nextval('s')",
      "SELECT set_config('transaction_read_only', NULL, true), setval('s', 9)",
    ]) {
      expect(await refusal(ask(sql))).toMatch(/may change sequences|read-only transaction|cannot be reset/);
    }
    expect(await query("SELECT is_called FROM s")).toEqual([{ is_called: false }]);
    await query("REVOKE USAGE, UPDATE ON s FROM CURRENT_USER");
    expect(await ask("SELECT * FROM orders ORDER BY id")).toBe(ORDERS);
  });

  test("no setting lasts, and values keep the server's text", async (context) => {
    const { ask } = await onPostgres(context);
    await ask("SELECT set_config('search_path', 'nowhere', false)");
    expect(await ask("SELECT date '2024-01-31', 1.10, true, 'NaN'::float FROM orders LIMIT 1")).toContain(
      '["2024-01-31","1.10",true,"NaN"]',
    );
  });

  test("does not take in a huge result", async (context) => {
    const { ask } = await onPostgres(context, { timeoutMs: 50_000 });
    expect(await refusal(ask("SELECT repeat('x', 40000000)"))).toContain("A row has over");
    expect(await ask(`${NUMBERS} SELECT repeat('x', 200000) AS a FROM n`)).toMatch(
      /^\["a"\]\n.*\n\[Only the first 1 row;/,
    );
  });

  test("a superuser runs nothing unless that is allowed", async (context) => {
    const { superuserUrl } = await onPostgres(context);
    expect(await refusal(asker(superuserUrl, {}).ask("SELECT 1"))).toContain("superuser");
    expect(await asker(superuserUrl, { allowPrivilegedRole: true }).ask("SELECT * FROM orders ORDER BY id")).toBe(
      ORDERS,
    );
  });
});

test.each([
  [
    { database: "mysql://me:secret@db/shop" },
    /^database of sqlTool must be the path of a SQLite file, or a postgres:\/\/ URL.$/,
  ],
  [{ database: "postgres://me:se#cr/et@db/shop" }, /^The database of sqlTool is not a valid URL. In a password/],
  [{ database: "sqlite:shop.db" }, /database of sqlTool must be/],
  [{ database: ":memory:" }, /database of sqlTool must be/],
  [{ database: "a.db", maxRows: 0 }, /maxRows/],
  [{ database: "a.db", readOnly: false }, /not a setting/],
])("refuses the options %j", (options, message) => {
  expect(() => sqlTool(options)).toThrow(message);
});
