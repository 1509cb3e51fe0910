import { type Checks, same } from "../check.js";
import { ANN, fact, type MemorySubject, mixed } from "./subject.js";

export const SEARCH: Checks<MemorySubject> = {
  async "shows a user their own memories and the tenant's, and no others"({ holding }) {
    const { found } = await holding(...mixed());
    same((await found(["tea"])).sort(), ["own", "shared"]);
    same(await found(["tea"], { tenant: "t", user: "" }), ["shared"]);
    same(await found(["tea"], { tenant: "v", user: "ann" }), []);
  },

  async "keeps apart names that only look alike"({ holding }) {
    const names: [string, string][] = [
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
    for (const [i, [tenant, user]] of names.entries()) same(await found(["tea"], { tenant, user }), [`m${i}`]);
  },

  async "puts more terms before fewer, and rare terms before common"({ holding }) {
    const common = Array.from({ length: 20 }, (_, i) => fact(`c${i}`, `common x${i}`));
    const { found } = await holding(fact("rare", "rare x"), fact("both", "rare common"), ...common);
    same(await found(["common", "rare", "absent"], ANN, 2), ["both", "rare"]);
  },

  async "compares terms exactly, and never reads them as syntax"({ holding }) {
    const terms = ["tea", "te*", '"', "AND", "NOT", "a:b", "(", "-tea", "%", "&", "|", "'", "\\", "茶", "绿茶", "teas"];
    const { found } = await holding(...terms.map((term, i) => fact(`m${i}`, term)));
    for (const [i, term] of terms.entries()) same(await found([term]), [`m${i}`]);
    same(await found([]), []);
  },

  async "finds an old memory whose terms are all common"({ holding }) {
    const crowd = Array.from({ length: 1400 }, (_, i) => fact(`c${i}`, `${i % 2 ? "red" : "car"} x${i}`));
    const { found } = await holding(fact("old", "red car"), ...crowd);
    same(await found(["red", "car"], ANN, 1), ["old"]);
  },
};
