import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { session } from "../../src/testing/contracts/store-subject.js";
import { ask, freshStoreUrl, KINDS, spaceOf, storeAt } from "../support/databases.js";
import { projectRoot } from "../support/environment.js";
import { goOn, WENT_ON } from "./support/history.js";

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
