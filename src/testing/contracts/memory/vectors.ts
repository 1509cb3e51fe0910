import assert from "node:assert/strict";
import type { Memory } from "../../../core/memory.js";
import type { MemoryVectors } from "../../../core/memory-storage.js";
import { type Checks, same } from "../check.js";
import { ANN, fact, type Held, type Holding, type MemorySubject, mixed, put } from "./subject.js";

interface WithVectors extends Held {
  readonly vectors: MemoryVectors;
  missing(space: string): Promise<string[]>;
  near(space: string, limit?: number): Promise<string[]>;
}

async function withVectors(holding: Holding, ...memories: Memory[]): Promise<WithVectors> {
  const held = await holding(...memories);
  const { vectors } = held.storage;
  assert.ok(vectors, "This storage keeps no vectors. Pass { vectors: false } to leave their checks out.");
  return {
    ...held,
    vectors,
    missing: async (space) => (await vectors.missing(ANN, space, 50)).map(({ id }) => id).sort(),
    near: async (space, limit = 50) =>
      (await vectors.search(ANN, space, [3, 0, 0], limit)).map(({ memory }) => memory.id),
  };
}

export const VECTORS: Checks<MemorySubject> = {
  async "ranks by cosine, within what the user can see"({ holding }) {
    const memories = mixed();
    const { vectors, near } = await withVectors(holding, ...memories);
    const own: Record<string, number[]> = { own: [30, 40, 0], shared: [0.8, 0, 0.6] };
    for (const memory of memories) await vectors.put(memory, "x", own[memory.id] ?? [1, 0, 0]);
    const matches = await vectors.search(ANN, "x", [3, 0, 0], 5);
    same(
      matches.map(({ memory }) => memory),
      [memories[2], memories[0]],
    );
    // A storage may keep vectors at a lower precision.
    same(
      matches.map(({ score }, i) => Math.abs(score - (i === 0 ? 0.8 : 0.6)) < 0.008),
      [true, true],
    );
    same(await near("x", 1), ["shared"]);
  },

  async "knows which memories have no vector in a space"({ holding }) {
    const { vectors, missing, near } = await withVectors(holding, ...mixed());
    same(await missing("x"), ["own", "shared"]);
    same((await vectors.missing(ANN, "x", 1)).length, 1);
    await vectors.put({ tenant: "t", id: "own" }, "x", [1, 0, 0]);
    await vectors.put({ tenant: "t", id: "shared" }, "x", undefined);
    same([await missing("x"), await near("x")], [[], ["own"]]);
    for (const other of ["a", "z"]) same([await missing(other), await near(other)], [["own", "shared"], []]);
    await vectors.put({ tenant: "t", id: "own" }, "z", [1, 0, 0]);
    same([await near("x"), await near("z")], [[], ["own"]]);
  },

  async "drops a vector with its memory, and a late one brings nothing back"({ holding }) {
    const { storage, vectors, missing, near } = await withVectors(holding, fact("a", "tea"));
    await vectors.put({ tenant: "t", id: "a" }, "x", [1, 0, 0]);
    await put(storage, fact("b", "coffee", { replaces: "a" }));
    await vectors.put({ tenant: "t", id: "a" }, "x", [1, 0, 0]);
    same([await near("x"), await missing("x")], [[], ["b"]]);
  },

  async "searches all of many vectors"({ holding }) {
    const memories = Array.from({ length: 1100 }, (_, i) => fact(`m${i}`, `${i}`));
    const { vectors, near } = await withVectors(holding, ...memories);
    for (const [i, memory] of memories.entries())
      await vectors.put(memory, "x", [i === 3 ? 2 : i === 1090 ? 9 : 0, 1, 1]);
    same(await near("x", 2), ["m1090", "m3"]);
  },
};
