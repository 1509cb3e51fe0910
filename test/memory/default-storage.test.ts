import { existsSync } from "node:fs";
import { createRuntime, defineAgent } from "tsmanus";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { mysqlStore } from "tsmanus/mysql";
import { sqliteStore } from "tsmanus/sqlite";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { beforeEach, expect, it, onTestFinished } from "vitest";
import { freshStoreUrl, storeAt } from "../support/databases.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { collect } from "../support/runtime.js";

beforeEach(() => {
  process.chdir(scratchDir());
  return () => process.chdir(projectRoot);
});

/** It answers with what it was reminded of. */
function agentWith(memory = longTermMemory()) {
  const model = scriptedModel(({ messages }) => (JSON.stringify(messages).includes("Likes tea") ? "tea" : "nothing"));
  return defineAgent({ name: "a", model, memory });
}

function open(store?, agent = agentWith()) {
  const runtime = createRuntime({ agents: [agent], store });
  onTestFinished(() => runtime.close());
  return {
    runtime,
    tell: () => runtime.run("a", "hi", { memories: [{ text: "Likes tea" }] }),
    recall: async () => (await runtime.run("a", "Some tea?")).text,
  };
}

it.for(["sqlite", "postgres", "redis"])("memories follow a store on %s to another machine", async (kind, context) => {
  const url = freshStoreUrl(context, kind);
  await open(await storeAt(url)).tell();
  expect(existsSync(".tsmanus")).toBe(false);
  process.chdir(scratchDir());
  const { recall, runtime } = open(await storeAt(url));
  expect(await recall()).toBe("tea");
  expect((await runtime.erase({ tenant: "default" })).memories).toBe(1);
});

it("one agent in two runtimes keeps each one's memories in its own store", async () => {
  const [agent, store] = [agentWith(), memoryStore()];
  const [first, second] = [open(store, agent), open(sqliteStore("other.db"), agent)];
  await first.tell();
  expect([await first.recall(), await second.recall()]).toEqual(["tea", "nothing"]);
  expect((await first.runtime.prune({ olderThanMs: 0 })).sessions).toBe(2);
  await first.runtime.close();
  expect(await open(store, agent).recall()).toBe("tea");
  expect(await collect(agent.memory!.list({ tenant: "default" }))).toHaveLength(1);
});

it("a store that cannot hold memories stops the start, until a storage is named", () => {
  const store = mysqlStore("mysql://app@127.0.0.1/app");
  expect(() => open(store)).toThrow(/cannot hold them. Set its option `store`/);
  open(store, agentWith(longTermMemory({ store: sqliteMemoryStorage("memories.db") })));
});

it("memories in the local file stop a start on another store, which would leave them behind", async () => {
  const local = open();
  await local.tell();
  const store = await storeAt("other.db");
  expect(() => open(store)).toThrow(/tsmanus.db holds some.*sqliteMemoryStorage\(".tsmanus\/tsmanus.db"\)/);
  expect([await open().recall(), await open(memoryStore()).recall()]).toEqual(["tea", "nothing"]);
  await local.runtime.erase({ tenant: "default" });
  expect(await open(store).recall()).toBe("nothing");
});
