import { memoryStore, storeContract } from "tsmanus/testing";
import { describe, it } from "vitest";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";

describe("the in-memory store", () => {
  for (const { name, run } of storeContract(memoryStore)) it(name, run);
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
