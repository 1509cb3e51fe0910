import type { Memory, MemoryStorage } from "tsmanus/memory";
import { describe, expect, it } from "vitest";

const ANN = { tenant: "t", user: "ann" };
let clock = 1_700_000_000_000;

export function fact(id: string, text: string, rest: Partial<Memory> = {}): Memory {
  const source = { sessionId: "s", runId: "r", callId: "1.1" };
  return { id, at: clock++, tenant: "t", owner: "ann", visibility: "user", confidence: 1, source, text, ...rest };
}

/** Its terms are its words as they are written. */
export function put(storage: MemoryStorage, memory: Memory) {
  return storage.upsert(memory, { terms: [...new Set(memory.text.split(" "))], fingerprint: memory.text });
}

/**
 * What every memory storage must do. `create` makes an empty place, and returns a function that connects to it.
 * Both are called inside a test, and clean up after it.
 */
export function memoryStorageContract(name: string, create: () => Promise<() => MemoryStorage>) {
  async function holding(...memories: Memory[]) {
    const connect = await create();
    const storage = connect();
    for (const memory of memories) await put(storage, memory);
    const found = async (terms, reader = ANN, limit = 50) =>
      (await storage.search(reader, terms, limit)).map(({ memory }) => memory.id);
    const listed = async (page = {}) => (await storage.list({ tenant: "t", limit: 1000, ...page })).map(({ id }) => id);
    return { storage, connect, found, listed };
  }

  const mixed = () => [
    fact("own", "tea one"),
    fact("bob", "tea two", { owner: "bob", source: { sessionId: "b", runId: "r" } }),
    fact("shared", "tea three", { owner: "bob", visibility: "tenant" }),
    fact("foreign", "tea four", { tenant: "u" }),
    fact("foreign-shared", "tea five", { tenant: "u", visibility: "tenant" }),
  ];

  describe(`${name}: upsert`, () => {
    it("gives back exactly what it was given, through another connection", async () => {
      const odd = "nul\0 😀 中文 '\"\\ \ud800";
      const memory = fact("a", odd, {
        tenant: odd,
        owner: odd,
        confidence: 0.3,
        source: { sessionId: odd, runId: "r" },
      });
      const { connect } = await holding(memory);
      expect(await connect().list({ tenant: odd, owner: odd, sessionId: odd, limit: 5 })).toEqual([memory]);
      expect(await connect().search({ tenant: odd, user: odd }, ["nul\0"], 5)).toMatchObject([{ memory }]);
    });

    it("changes nothing for an id that the tenant has", async () => {
      const first = fact("a", "tea");
      const { storage, listed } = await holding(first, fact("b", "milk"));
      expect(await put(storage, fact("a", "coffee", { replaces: "b" }))).toEqual(first);
      expect(await listed()).toEqual(["b", "a"]);
      expect(await put(storage, fact("a", "coffee", { tenant: "u" }))).toMatchObject({ text: "coffee" });
    });

    it("keeps a fact once for each user, and once for the tenant", async () => {
      const { storage } = await holding(fact("a", "tea"));
      const idOf = async (id, rest) => (await put(storage, fact(id, "tea", rest)))?.id;
      expect(await idOf("b", {})).toBe("a");
      expect(await idOf("c", { owner: "bob" })).toBe("c");
      expect(await idOf("d", { visibility: "tenant" })).toBe("d");
      expect(await idOf("e", { visibility: "tenant", owner: "bob" })).toBe("d");
      expect(await idOf("f", { visibility: "tenant", tenant: "u" })).toBe("f");
    });

    it("replaces, with other words or the same", async () => {
      const { storage, found, listed } = await holding(fact("a", "tea"));
      await put(storage, fact("b", "coffee", { replaces: "a" }));
      await put(storage, fact("c", "coffee", { replaces: "b" }));
      expect([await listed(), await found(["tea"]), await found(["coffee"])]).toEqual([["c"], [], ["c"]]);
    });

    it("removes the old memory when the new fact is known already, and says so again", async () => {
      const { storage, listed } = await holding(fact("a", "tea"), fact("b", "coffee"));
      for (let i = 0; i < 2; i++) expect((await put(storage, fact("c", "coffee", { replaces: "a" })))?.id).toBe("b");
      expect(await listed()).toEqual(["b"]);
    });

    it("replaces nothing that is missing or someone else's", async () => {
      const { storage, listed } = await holding(...mixed());
      for (const replaces of ["none", "bob", "shared", "foreign"]) {
        expect(await put(storage, fact("new", "coffee", { replaces }))).toBeUndefined();
      }
      expect([await listed(), await listed({ tenant: "u" })].flat()).toHaveLength(5);
    });

    it("lets one of several writers win", async () => {
      const { connect, listed } = await holding(fact("old", "tea"));
      const writers = [connect(), connect(), connect()];
      const replaced = await Promise.all(
        writers.map((each, i) => put(each, fact(`r${i}`, `${i}`, { replaces: "old" }))),
      );
      const twins = await Promise.all(writers.map((each, i) => put(each, fact(`t${i}`, "same"))));
      expect(replaced.filter(Boolean)).toHaveLength(1);
      expect(new Set(twins.map((memory) => memory?.id)).size).toBe(1);
      expect(await listed()).toHaveLength(2);
    });
  });

  describe(`${name}: search`, () => {
    it("shows a user their own memories and the tenant's, and no others", async () => {
      const { found } = await holding(...mixed());
      expect((await found(["tea"])).sort()).toEqual(["own", "shared"]);
      expect(await found(["tea"], { tenant: "t", user: "" })).toEqual(["shared"]);
      expect(await found(["tea"], { tenant: "v", user: "ann" })).toEqual([]);
    });

    it("keeps apart names that only look alike", async () => {
      const names = [
        ["a:b", "c"],
        ["a", "b:c"],
        ["ab", "c"],
        ["a", "bc"],
        ["A", "bc"],
        ["a", "bc "],
        ["a", "%"],
        ["a", ""],
      ];
      const { found } = await holding(...names.map(([tenant, owner], i) => fact(`m${i}`, "tea", { tenant, owner })));
      for (const [i, [tenant, user]] of names.entries())
        expect(await found(["tea"], { tenant, user })).toEqual([`m${i}`]);
    });

    it("puts more terms before fewer, and rare terms before common", async () => {
      const common = Array.from({ length: 20 }, (_, i) => fact(`c${i}`, `common x${i}`));
      const { found } = await holding(fact("rare", "rare x"), fact("both", "rare common"), ...common);
      expect(await found(["common", "rare", "absent"], ANN, 2)).toEqual(["both", "rare"]);
    });

    it("compares terms exactly, and never reads them as syntax", async () => {
      const terms = [
        "tea",
        "te*",
        '"',
        "AND",
        "NOT",
        "a:b",
        "(",
        "-tea",
        "%",
        "&",
        "|",
        "'",
        "\\",
        "茶",
        "绿茶",
        "teas",
      ];
      const { found } = await holding(...terms.map((term, i) => fact(`m${i}`, term)));
      for (const [i, term] of terms.entries()) expect(await found([term])).toEqual([`m${i}`]);
      expect(await found([])).toEqual([]);
    });

    it("finds an old memory whose terms are all common", async () => {
      const crowd = Array.from({ length: 1400 }, (_, i) => fact(`c${i}`, `${i % 2 ? "red" : "car"} x${i}`));
      const { found } = await holding(fact("old", "red car"), ...crowd);
      expect(await found(["red", "car"], ANN, 1)).toEqual(["old"]);
    });
  });

  describe(`${name}: list and delete`, () => {
    const filters: [object, string[]][] = [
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

    it.each(filters)("takes the filter %j", async (filter, ids) => {
      const { storage, listed, found } = await holding(...mixed());
      expect(await listed(filter)).toEqual(ids);
      expect(await storage.delete({ tenant: "t", ...filter })).toBe(ids.length);
      expect(await listed()).toEqual(["shared", "bob", "own"].filter((id) => !ids.includes(id)));
      expect((await found(["tea"])).sort()).toEqual(["own", "shared"].filter((id) => !ids.includes(id)));
      expect(await listed({ tenant: "u" })).toHaveLength(2);
    });

    it("deletes by age in all tenants", async () => {
      const { storage, listed } = await holding(
        fact("old", "a", { at: 5 }),
        fact("new", "b", { at: 6 }),
        fact("foreign", "c", { at: 4, tenant: "u" }),
      );
      expect(await storage.delete({ until: 5 })).toBe(2);
      expect([await listed(), await listed({ tenant: "u" })]).toEqual([["new"], []]);
    });

    it("lists what one user can see", async () => {
      const { listed } = await holding(...mixed());
      expect(await listed({ visibleTo: "ann" })).toEqual(["shared", "own"]);
      expect(await listed({ visibleTo: "ann", limit: 1 })).toEqual(["shared"]);
      expect(await listed({ visibleTo: "ann", id: "bob" })).toEqual([]);
    });

    it("pages through equal times, past a memory deleted meanwhile", async () => {
      const memories = [..."cadb"].map((id) => fact(id, id, { at: id === "a" ? 2 : 1 }));
      const { storage, listed } = await holding(...memories);
      expect(await listed({ limit: 2 })).toEqual(["a", "d"]);
      await storage.delete({ tenant: "t", id: "d" });
      expect(await listed({ after: { at: 1, id: "d" } })).toEqual(["c", "b"]);
    });

    it("repeats the answer for an idempotency key, and takes a deleted fact again", async () => {
      const { storage, listed } = await holding(fact("a", "tea"));
      const remove = (key) => storage.delete({ tenant: "t", id: "a" }, key);
      expect([await remove("k"), await remove("k"), await remove("other")]).toEqual([1, 1, 0]);
      await put(storage, fact("b", "tea"));
      expect(await listed()).toEqual(["b"]);
    });

    it("deletes many, and works after it is closed", async () => {
      const { storage, listed } = await holding(...Array.from({ length: 600 }, (_, i) => fact(`m${i}`, `tea ${i}`)));
      await storage.close();
      await storage.close();
      expect(await storage.delete({ tenant: "t" })).toBe(600);
      expect(await listed()).toEqual([]);
    });
  });

  describe(`${name}: vectors`, () => {
    async function withVectors(context, ...memories: Memory[]) {
      const { storage } = await holding(...memories);
      if (!storage.vectors) context.skip("this storage keeps no vectors");
      const vectors = storage.vectors!;
      const missing = async (space) => (await vectors.missing(ANN, space, 50)).map(({ id }) => id).sort();
      const near = async (space, limit = 50) =>
        (await vectors.search(ANN, space, [3, 0, 0], limit)).map(({ memory }) => memory.id);
      return { storage, vectors, missing, near };
    }

    it("ranks by cosine, within what the user can see", async (context) => {
      const memories = mixed();
      const { vectors, near } = await withVectors(context, ...memories);
      const own = { own: [30, 40, 0], shared: [0.8, 0, 0.6] };
      for (const memory of memories) await vectors.put(memory, "x", own[memory.id] ?? [1, 0, 0]);
      expect(await vectors.search(ANN, "x", [3, 0, 0], 5)).toEqual([
        { memory: memories[2], score: expect.closeTo(0.8, 1.8) },
        { memory: memories[0], score: expect.closeTo(0.6, 1.8) },
      ]);
      expect(await near("x", 1)).toEqual(["shared"]);
    });

    it("knows which memories have no vector in a space", async (context) => {
      const { vectors, missing, near } = await withVectors(context, ...mixed());
      expect(await missing("x")).toEqual(["own", "shared"]);
      expect(await vectors.missing(ANN, "x", 1)).toHaveLength(1);
      await vectors.put({ tenant: "t", id: "own" }, "x", [1, 0, 0]);
      await vectors.put({ tenant: "t", id: "shared" }, "x", undefined);
      expect([await missing("x"), await near("x")]).toEqual([[], ["own"]]);
      for (const other of ["a", "z"])
        expect([await missing(other), await near(other)]).toEqual([["own", "shared"], []]);
      await vectors.put({ tenant: "t", id: "own" }, "z", [1, 0, 0]);
      expect([await near("x"), await near("z")]).toEqual([[], ["own"]]);
    });

    it("drops a vector with its memory, and a late one brings nothing back", async (context) => {
      const { storage, vectors, missing, near } = await withVectors(context, fact("a", "tea"));
      await vectors.put({ tenant: "t", id: "a" }, "x", [1, 0, 0]);
      await put(storage, fact("b", "coffee", { replaces: "a" }));
      await vectors.put({ tenant: "t", id: "a" }, "x", [1, 0, 0]);
      expect([await near("x"), await missing("x")]).toEqual([[], ["b"]]);
    });

    it("searches all of many vectors", async (context) => {
      const memories = Array.from({ length: 1100 }, (_, i) => fact(`m${i}`, `${i}`));
      const { vectors, near } = await withVectors(context, ...memories);
      for (const [i, memory] of memories.entries()) await vectors.put(memory, "x", [{ 3: 2, 1090: 9 }[i] ?? 0, 1, 1]);
      expect(await near("x", 2)).toEqual(["m1090", "m3"]);
    });
  });
}
