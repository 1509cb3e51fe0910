import type { MemoryFilter } from "../../../core/memory-storage.js";
import { type Checks, same } from "../check.js";
import { fact, type MemorySubject, mixed, put } from "./subject.js";

const FILTERS: readonly [Partial<MemoryFilter>, string[]][] = [
  [{}, ["shared", "bob", "own"]],
  [{ owner: "bob" }, ["shared", "bob"]],
  [{ sessionId: "s" }, ["shared", "own"]],
  [{ owner: "bob", sessionId: "s" }, ["shared"]],
  [{ id: "bob" }, ["bob"]],
  [{ id: "bob", owner: "ann" }, []],
  [{ id: "foreign" }, []],
  [{ owner: "" }, []],
  [{ sessionId: "" }, []],
  [{ id: "" }, []],
];

export const LISTING: Checks<MemorySubject> = {
  ...Object.fromEntries(
    FILTERS.map(([filter, ids]) => [
      `lists and deletes by the filter ${JSON.stringify(filter)}`,
      async ({ holding }: MemorySubject) => {
        const { storage, listed, found } = await holding(...mixed());
        same(await listed(filter), ids);
        same(await storage.delete({ tenant: "t", ...filter }), ids.length);
        same(
          await listed(),
          ["shared", "bob", "own"].filter((id) => !ids.includes(id)),
        );
        same(
          (await found(["tea"])).sort(),
          ["own", "shared"].filter((id) => !ids.includes(id)),
        );
        same((await listed({ tenant: "u" })).length, 2);
      },
    ]),
  ),

  async "deletes by age in all tenants"({ holding }) {
    const { storage, listed } = await holding(
      fact("old", "a", { at: 5 }),
      fact("new", "b", { at: 6 }),
      fact("foreign", "c", { at: 4, tenant: "u" }),
    );
    same(await storage.delete({ until: 5 }), 2);
    same([await listed(), await listed({ tenant: "u" })], [["new"], []]);
  },

  async "lists what one user can see"({ holding }) {
    const { listed } = await holding(...mixed());
    same(await listed({ visibleTo: "ann" }), ["shared", "own"]);
    same(await listed({ visibleTo: "ann", limit: 1 }), ["shared"]);
    same(await listed({ visibleTo: "ann", id: "bob" }), []);
  },

  async "pages through equal times, past a memory deleted meanwhile"({ holding }) {
    const memories = [..."cadb"].map((id) => fact(id, id, { at: id === "a" ? 2 : 1 }));
    const { storage, listed } = await holding(...memories);
    same(await listed({ limit: 2 }), ["a", "d"]);
    await storage.delete({ tenant: "t", id: "d" });
    same(await listed({ after: { at: 1, id: "d" } }), ["c", "b"]);
  },

  async "repeats the answer for an idempotency key, and takes a deleted fact again"({ holding }) {
    const { storage, listed } = await holding(fact("a", "tea"));
    const remove = (key: string): Promise<number> => storage.delete({ tenant: "t", id: "a" }, key);
    same([await remove("k"), await remove("k"), await remove("other")], [1, 1, 0]);
    await put(storage, fact("b", "tea"));
    same(await listed(), ["b"]);
  },

  async "deletes many, and works after it is closed"({ holding }) {
    const { storage, listed } = await holding(...Array.from({ length: 600 }, (_, i) => fact(`m${i}`, `tea ${i}`)));
    await storage.close();
    await storage.close();
    same(await storage.delete({ tenant: "t" }), 600);
    same(await listed(), []);
  },
};
