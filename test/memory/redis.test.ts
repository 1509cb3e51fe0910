import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { redisMemoryStorage, redisStore } from "tsmanus/redis";
import { expect, it, onTestFinished } from "vitest";
import { ANN, fact, put } from "../../src/testing/contracts/memory/subject.js";
import { requires, scratchDir } from "../support/environment.js";
import { fill } from "./servers.js";
import { expectFormat1 } from "./support.js";

/** A server of the test's own, whose keys and statistics nobody else changes, and memories through a client of it. */
async function ownServer(context, options = {}) {
  requires(context, spawnSync("redis-server", ["--version"]).status === 0, "redis-server");
  const dir = scratchDir();
  const path = join(dir, "socket");
  const child = spawn("redis-server", ["--port", "0", "--unixsocket", path, "--save", "", "--dir", dir]);
  onTestFinished(() => void child.kill("SIGKILL"));
  await expect.poll(() => existsSync(path), { timeout: 30_000 }).toBe(true);
  const client = new Redis({ path, ...options });
  const storage = redisMemoryStorage(client);
  onTestFinished(() => storage.close().then(() => client.disconnect()));
  return { client, storage };
}

it("connects as the host's client does, keeps to its prefix, and leaves no key of what it erased", async (context) => {
  const { client, storage } = await ownServer(context, { keyPrefix: "app:", db: 3, stringNumbers: true });
  for await (const _ of storage.contents!.all());
  expect(await client.keys("*")).toEqual([]);
  await fill(storage, [fact("a", "绿茶 tea"), fact("b", "tea", { visibility: "tenant" })]);
  await put(storage, fact("c", "tea milk", { replaces: "b" }));
  await storage.vectors!.put({ tenant: "t", id: "a" }, "y", [1]);
  expect(await storage.search(ANN, ["tea"], 5)).toHaveLength(2);
  expect(await storage.delete({ tenant: "t" })).toBe(2);
  await storage.close();
  expect((await client.keys("*")).sort()).toEqual(["app:tsmanus:memory:format", "app:tsmanus:memory:last"]);
});

it("refuses a later format, which the journal beside it does not mind", async (context) => {
  const { client, storage } = await ownServer(context);
  await put(storage, fact("a", "tea"));
  await storage.close();
  await client.set("tsmanus:memory:format", 99);
  const keys = await client.dbsize();
  await expect(storage.delete({ tenant: "t" })).rejects.toMatchObject({ code: "store_format" });
  expect(await client.dbsize()).toBe(keys);
  const store = redisStore(client);
  expect(await store.listRuns({ limit: 1 }).finally(() => store.close())).toEqual([]);
});

it("opens format 1", async (context) => {
  const { client, storage } = await ownServer(context);
  const commands = readFileSync(new URL("fixtures/format-1.redis.jsonl", import.meta.url), "utf8");
  for (const [name, ...args] of commands
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line)))
    await client.call(name, args);
  await expectFormat1(storage);
});

it("on a full server stores nothing by halves, and can still search and erase", async (context) => {
  const { client, storage } = await ownServer(context);
  await fill(storage, [fact("a", "tea"), fact("b", "milk")]);
  await client.config("SET", "maxmemory", 1);
  await expect(put(storage, fact("c", "rum"))).rejects.toMatchObject({ code: "store_error", retryable: true });
  expect(await put(storage, fact("d", "green tea", { replaces: "a" }))).toMatchObject({ id: "d" });
  expect(await storage.search(ANN, ["tea", "rum"], 5)).toMatchObject([{ memory: { id: "d" } }]);
  expect(await storage.delete({ tenant: "t" }, "key")).toBe(2);
});

it("runs the same commands for a search, among thousands of other memories", async (context) => {
  const { client, storage } = await ownServer(context);
  await fill(
    storage,
    Array.from({ length: 20 }, (_, i) => fact(`own${i}`, `tea x${i}`)),
  );
  async function commands() {
    await client.config("RESETSTAT");
    expect(await storage.search(ANN, ["tea", "x1"], 30)).toHaveLength(20);
    expect(await storage.list({ tenant: "t", visibleTo: "ann", limit: 1 })).toHaveLength(1);
    expect(await storage.vectors!.missing(ANN, "x", 16)).toEqual([]);
    return (await client.info("commandstats")).match(/_[zh]\w+:calls=\d+/g)!.sort();
  }
  const alone = await commands();
  const others = [{ tenant: "u" }, { owner: "bob" }, { text: "unrelated" }];
  await fill(
    storage,
    Array.from({ length: 3000 }, (_, i) => {
      const { text = "tea", ...rest } = others[i % 3];
      return fact(`m${i}`, `${text} y${i}`, rest);
    }),
  );
  expect(await commands()).toEqual(alone);
});
