import type { Memory } from "../../../core/memory.js";
import { type Checks, same } from "../check.js";
import { fact, type MemorySubject, mixed, put } from "./subject.js";

export const UPSERT: Checks<MemorySubject> = {
  async "gives back exactly what it was given, through another connection"({ holding }) {
    const odd = "nul\0 😀 中文 '\"\\ \ud800";
    const memory = fact("a", odd, {
      tenant: odd,
      owner: odd,
      confidence: 0.3,
      source: { sessionId: odd, runId: "r" },
    });
    const { connect } = await holding(memory);
    same(await connect().list({ tenant: odd, owner: odd, sessionId: odd, limit: 5 }), [memory]);
    same(
      (await connect().search({ tenant: odd, user: odd }, ["nul\0"], 5)).map((match) => match.memory),
      [memory],
    );
  },

  async "changes nothing for an id that the tenant has"({ holding }) {
    const first = fact("a", "tea");
    const { storage, listed } = await holding(first, fact("b", "milk"));
    same(await put(storage, fact("a", "coffee", { replaces: "b" })), first);
    same(await listed(), ["b", "a"]);
    same((await put(storage, fact("a", "coffee", { tenant: "u" })))?.text, "coffee");
  },

  async "keeps a fact once for each user, and once for the tenant"({ holding }) {
    const { storage } = await holding(fact("a", "tea"));
    const idOf = async (id: string, rest: Partial<Memory>): Promise<string | undefined> =>
      (await put(storage, fact(id, "tea", rest)))?.id;
    same(await idOf("b", {}), "a");
    same(await idOf("c", { owner: "bob" }), "c");
    same(await idOf("d", { visibility: "tenant" }), "d");
    same(await idOf("e", { visibility: "tenant", owner: "bob" }), "d");
    same(await idOf("f", { visibility: "tenant", tenant: "u" }), "f");
  },

  async "replaces, with other words or the same"({ holding }) {
    const { storage, found, listed } = await holding(fact("a", "tea"));
    await put(storage, fact("b", "coffee", { replaces: "a" }));
    await put(storage, fact("c", "coffee", { replaces: "b" }));
    same([await listed(), await found(["tea"]), await found(["coffee"])], [["c"], [], ["c"]]);
  },

  async "removes the old memory when the new fact is known already, and says so again"({ holding }) {
    const { storage, listed } = await holding(fact("a", "tea"), fact("b", "coffee"));
    for (let i = 0; i < 2; i++) same((await put(storage, fact("c", "coffee", { replaces: "a" })))?.id, "b");
    same(await listed(), ["b"]);
  },

  async "replaces nothing that is missing or someone else's"({ holding }) {
    const { storage, listed } = await holding(...mixed());
    for (const replaces of ["none", "bob", "shared", "foreign"]) {
      same(await put(storage, fact("new", "coffee", { replaces })), undefined);
    }
    same([await listed(), await listed({ tenant: "u" })].flat().length, 5);
  },

  async "lets one of several writers win"({ holding }) {
    const { connect, listed } = await holding(fact("old", "tea"));
    const writers = [connect(), connect(), connect()];
    const replaced = await Promise.all(writers.map((each, i) => put(each, fact(`r${i}`, `${i}`, { replaces: "old" }))));
    const twins = await Promise.all(writers.map((each, i) => put(each, fact(`t${i}`, "same"))));
    same(replaced.filter(Boolean).length, 1);
    same(new Set(twins.map((memory) => memory?.id)).size, 1);
    same((await listed()).length, 2);
  },
};
