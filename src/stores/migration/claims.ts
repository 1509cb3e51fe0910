import { difference, inGroups, isSame, lengthOf, otherData, type Part, sideBySide } from "./part.js";

const CLAIMS_AT_ONCE = 64;

/** If the source was used after an interrupted copy, one of its runs may have changed or freed a copied claim. */
export const CLAIMS: Part = {
  async check(from, to, count) {
    for await (const group of inGroups(to.contents.claims(), CLAIMS_AT_ONCE)) {
      await sideBySide(group, async ({ key, claim }) => {
        const isKnown = isSame(claim, await from.store.getClaim(key)) || (await from.store.getRun(claim.runId));
        if (!isKnown) throw otherData(to, `a key of the run ${claim.runId}`);
      });
      count("claims", group.length);
    }
  },

  async copy(from, to, count) {
    for await (const group of inGroups(to.contents.claims(), CLAIMS_AT_ONCE)) {
      const held = await Promise.all(group.map(({ key }) => from.store.getClaim(key)));
      const freed = group.flatMap(({ key }, index) => (held[index] ? [] : { key }));
      if (freed.length > 0) await to.contents.restore([], freed);
    }
    for await (const group of inGroups(from.contents.claims(), CLAIMS_AT_ONCE)) {
      await to.contents.restore([], group);
      count("claims", group.length);
    }
  },

  async verify(from, to, count) {
    let claims = 0;
    for await (const group of inGroups(from.contents.claims(), CLAIMS_AT_ONCE)) {
      await sideBySide(group, async ({ key, claim }) => {
        if (!isSame(claim, await to.store.getClaim(key))) throw difference(`a key of the run ${claim.runId}`);
      });
      claims += group.length;
      count("claims", group.length);
    }
    if ((await lengthOf(to.contents.claims())) !== claims) throw difference("the number of keys");
  },
};
