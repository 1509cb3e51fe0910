import assert from "node:assert/strict";
import type { Vector } from "../../../core/embedder.js";
import type { MemoryContents, MemoryStorage, StoredMemory } from "../../../core/memory-storage.js";
import { type Checks, same } from "../check.js";
import { ANN, fact, indexOf, type MemorySubject, mixed } from "./subject.js";

function contentsOf({ contents }: MemoryStorage): MemoryContents {
  assert.ok(contents, "This storage cannot be copied. Leave { contents: true } out.");
  return contents;
}

async function allIn(storage: MemoryStorage): Promise<StoredMemory[]> {
  const all: StoredMemory[] = [];
  for await (const stored of contentsOf(storage).all()) all.push(stored);
  return all;
}

function restore(storage: MemoryStorage, memories: readonly StoredMemory[]): Promise<void> {
  return contentsOf(storage).restore(memories.map((stored) => ({ ...stored, index: indexOf(stored.memory) })));
}

/** Whatever its scale and precision. */
function directionOf(vector: Vector | undefined): number[] | undefined {
  return vector && Array.from(vector, (value) => Math.round((4 * value) / (vector[0] as number)));
}

export const CONTENTS: Checks<MemorySubject> = {
  async "lists the memories of all tenants, oldest first"({ holding }) {
    same(await allIn((await holding()).storage), []);
    const memories = [
      ...mixed(),
      ...Array.from({ length: 450 }, (_, i) => fact(`m${i}`, `${i}`, { tenant: `t${i % 7}` })),
    ];
    const { storage } = await holding(...memories);
    same(
      (await allIn(storage)).map(({ memory }) => memory),
      memories,
    );
  },

  async "restores memories as they were, and deletes none for it"({ holding }) {
    const memories = [
      fact("a", "tea"),
      fact("b", "green tea", { replaces: "a" }),
      fact("c", "milk", { replaces: "gone" }),
    ];
    const { storage, listed, found } = await holding();
    const stored = memories.map((memory) => ({ memory }));
    for (let i = 0; i < 2; i++) await restore(storage, stored);
    same(await listed(), ["c", "b", "a"]);
    same([await found(["green"]), await storage.list({ tenant: "t", id: "c", limit: 1 })], [["b"], [memories[2]]]);
  },

  async "restores and lists vectors, if it keeps any"({ holding }) {
    const { storage } = await holding();
    if (!storage.vectors) return;
    const memories = [
      { memory: fact("a", "tea"), space: "x\0 空间", vector: [4, -2, 1] },
      { memory: fact("b", "milk"), space: "x\0 空间", vector: undefined },
      { memory: fact("c", "rum"), space: undefined, vector: undefined },
    ];
    await restore(storage, memories);
    same(
      (await allIn(storage)).map(({ memory, space, vector }) => ({ memory, space, vector: directionOf(vector) })),
      memories,
    );
    same((await storage.vectors.missing(ANN, "x\0 空间", 5))[0]?.id, "c");
    same((await storage.vectors.search(ANN, "x\0 空间", [1, 0, 0], 5))[0]?.memory.id, "a");
  },
};
