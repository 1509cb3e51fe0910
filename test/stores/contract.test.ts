import { memoryStore, storeContract } from "tsmanus/testing";
import { describe, it } from "vitest";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";

describe("the in-memory store", () => {
  for (const { name, run } of storeContract(memoryStore)) it(name, run);
});

describe("a store without jobs or a ledger", () => {
  const open = () => {
    const store = memoryStore();
    const append = store.append.bind(store);
    return Object.assign(store, {
      jobs: undefined,
      ledger: undefined,
      append: (write) =>
        write.jobs || write.spending ? Promise.reject(new Error("it cannot keep that")) : append(write),
    });
  };
  for (const { name, run } of storeContract(open)) it(name, run);
});

describe.each(KINDS)("the %s store", (kind) => {
  let url;
  const open = () => storeAt(url);
  for (const { name, run } of storeContract(open, open)) {
    it(name, (context) => {
      url = freshStoreUrl(context, kind);
      return run();
    });
  }
});
