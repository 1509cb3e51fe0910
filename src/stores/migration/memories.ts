import { TSManusError } from "../../core/errors.js";
import { canonicalJson, toJson } from "../../core/json.js";
import type { Memory } from "../../core/memory.js";
import type { MemoryContents, MemoryIndex, MemoryStorage, StoredMemory } from "../../core/memory-storage.js";
import { sha256 } from "../../core/text.js";
import { memoriesAt } from "../locate-memories.js";
import { encode } from "../memories/vectors.js";
import { difference, otherData, type Part, type Side } from "./part.js";

/** One write holds no more, so that a server is never busy with it for long. */
const MEMORIES_AT_ONCE = 100;
const TERMS_AT_ONCE = 10_000;

/** A storage keeps only hashes of an index, so the copy's is made anew from the text. */
export type IndexOf = (text: string) => MemoryIndex;

type MemoryChoice = boolean | { readonly from?: MemoryStorage; readonly to?: MemoryStorage };

type Copyable = MemoryStorage & { readonly contents: MemoryContents };
type Indexed = StoredMemory & { readonly index: MemoryIndex };

function nameOf({ tenant, id }: Memory): string {
  return `the memory ${JSON.stringify(id)} of the tenant ${JSON.stringify(tenant)}`;
}

function digestOf({ memory, space, vector }: StoredMemory): string {
  return sha256(canonicalJson(toJson({ memory, space, vector: vector && encode(vector).toString("base64") })));
}

/** By the memories' names, since two storages may list them in different orders. */
async function digestsOf({ contents }: Copyable): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  for await (const stored of contents.all()) digests.set(nameOf(stored.memory), digestOf(stored));
  return digests;
}

/** If the source was used after an earlier copy, it may have forgotten a copied memory, or given it another vector. */
function copying(source: Copyable, target: Copyable, indexOf: IndexOf): Part {
  async function* outdated(): AsyncGenerator<Memory> {
    let digests: Map<string, string> | undefined;
    for await (const stored of target.contents.all()) {
      digests ??= await digestsOf(source);
      if (digests.get(nameOf(stored.memory)) !== digestOf(stored)) yield stored.memory;
    }
  }
  return {
    async check(from, to) {
      for await (const memory of outdated()) {
        const [held] = await source.list({ tenant: memory.tenant, id: memory.id, limit: 1 });
        const isKnown = held?.source.runId === memory.source.runId || (await from.store.getRun(memory.source.runId));
        if (!isKnown) throw otherData(to, nameOf(memory));
      }
    },
    async copy(_from, _to, count) {
      for await (const memory of outdated()) await target.delete({ tenant: memory.tenant, id: memory.id });
      for await (const batch of inBatches(source.contents.all(), indexOf)) {
        await target.contents.restore(batch);
        count("memories", batch.length);
      }
    },
    async verify(_from, _to, count) {
      const left = await digestsOf(source);
      for await (const stored of target.contents.all()) {
        const name = nameOf(stored.memory);
        if (left.get(name) !== digestOf(stored)) throw difference(name);
        left.delete(name);
        count("memories", 1);
      }
      for (const name of left.keys()) throw difference(name);
    },
  };
}

async function* inBatches(memories: AsyncIterable<StoredMemory>, indexOf: IndexOf): AsyncGenerator<Indexed[]> {
  let batch: Indexed[] = [];
  let terms = 0;
  for await (const stored of memories) {
    const index = indexOf(stored.memory.text);
    terms += index.terms.length;
    if (batch.push({ ...stored, index }) < MEMORIES_AT_ONCE && terms < TERMS_AT_ONCE) continue;
    yield batch;
    [batch, terms] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** Gives `work` the part that copies memories, unless the source has none. It closes the storages that it opens. */
export async function withMemories<Result>(
  sides: { readonly from: Side; readonly to: Side },
  choice: MemoryChoice,
  indexOf: IndexOf,
  work: (parts: readonly Part[]) => Promise<Result>,
): Promise<Result> {
  if (choice === false) return work([]);
  const opened: MemoryStorage[] = [];
  async function storageOf(role: "from" | "to"): Promise<Copyable | undefined> {
    const given = choice === true ? undefined : (choice as Exclude<MemoryChoice, boolean>)[role];
    const storage = given ?? (await memoriesAt(sides[role].place ?? {}));
    if (storage && !given) opened.push(storage);
    return storage as Copyable | undefined;
  }
  try {
    const [source, target] = [await storageOf("from"), await storageOf("to")];
    if (source && target) return await work([copying(source, target, indexOf)]);
    for await (const _ of source?.contents.all() ?? []) {
      const problem = `${sides.from.name} holds long-term memories, and the target cannot: only SQLite, PostgreSQL and Redis do`;
      const advice = "To leave them behind, pass --no-memories; in a program, memories: false or memories: { to }";
      throw new TSManusError("invalid_config", `${problem}. Nothing was copied. ${advice}.`);
    }
    return await work([]);
  } finally {
    await Promise.all(opened.map((storage) => storage.close()));
  }
}
