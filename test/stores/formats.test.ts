import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { session } from "../../src/testing/contracts/store-subject.js";
import { ask, freshStoreUrl, KINDS, spaceOf, storeAt } from "../support/databases.js";
import { projectRoot } from "../support/environment.js";
import { goOn, JOBS, WENT_ON } from "./support/history.js";

// Each fixture is a dump of `makeHistory` and of one session with a checkpoint, with FIXTURE for its schema or prefix.
// They stand for stores that users have, so they are never made anew.
const FIXTURE = join(projectRoot, "test/stores/fixtures/format-1");
const dump = (ending, url) => readFileSync(`${FIXTURE}.${ending}`, "utf8").replaceAll("FIXTURE", spaceOf(url));

const LOAD = {
  sqlite: (path) => copyFileSync(`${FIXTURE}.db`, path),
  postgres: (url) => ask(url, dump("postgres.sql", url)),
  mysql: (url) => ask(url, dump("mysql.sql", url)),
  async redis(url) {
    for (const line of dump("redis.jsonl", url).trim().split("\n")) await ask(url, JSON.parse(line));
  },
};

it.for(KINDS)("a store of format 1 on %s opens, and its waiting run goes on", async (kind, context) => {
  const url = freshStoreUrl(context, kind);
  await LOAD[kind](url);
  const store = await storeAt(url);
  const fromCheckpoint = await store.read(session, (await store.lastCheckpoint(session)) - 1, 9);
  expect(fromCheckpoint).toMatchObject([{ seq: 2, text: expect.stringMatching(/^x+$/) }]);
  expect(await goOn(store)).toEqual(WENT_ON);
});

// Only SQLite has a format 2.
it("a SQLite file of format 2 opens, and its waiting run goes on", async (context) => {
  const path = freshStoreUrl(context, "sqlite");
  copyFileSync(join(projectRoot, "test/stores/fixtures/format-2.db"), path);
  const store = await storeAt(path);
  expect(await store.jobs!.list({ limit: 9 })).toEqual(JOBS);
  expect(await goOn(store)).toEqual(WENT_ON);
});

it("a SQLite file of format 1 has the same rows after its migration", async (context) => {
  const path = freshStoreUrl(context, "sqlite");
  LOAD.sqlite(path);
  function rows() {
    const db = new Sqlite(path);
    const all = ["sessions", "entries", "runs", "claims"].map((name) =>
      db.prepare(`SELECT * FROM tsmanus_${name} ORDER BY 1`).raw().all(),
    );
    db.close();
    return all.flat(2).map((value) => (typeof value === "string" ? value.trimEnd() : value));
  }
  const before = rows();
  await storeAt(path);
  expect([before.length > 50, rows()]).toEqual([true, before]);
});
