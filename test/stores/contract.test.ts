import { storeContract } from "tsmanus/testing";
import { describe, it } from "vitest";
import { freshStoreUrl, SERVERS, storeAt } from "../support/databases.js";

describe.each(SERVERS)("the %s store", (kind) => {
  let url;
  for (const { name, run } of storeContract(() => storeAt(url))) {
    it(name, (context) => {
      url = freshStoreUrl(context, kind);
      return run();
    });
  }
});
