import type { Memory } from "../../core/memory.js";
import type { MemoryContents, MemoryPage, MemoryStorage, MemoryVectors } from "../../core/memory-storage.js";
import { paged } from "../pages.js";
import type { ListedRow, MemoryBackend } from "./backend.js";
import { lazyConnection, type Use } from "./connection.js";
import { hexKeyOf, hexPartitionsOf, placementOf, positionOf, rowOf, selectionOf } from "./rows.js";
import { searchByTerms, searchByVector } from "./search.js";
import { stepsOf } from "./vectors.js";

/** Deleted in one step. Between two, other writers have their turn. */
const DELETE_BATCH = 25;

/** Memories on a database server. `connect` is called at once, to check the settings, and again after a `close`. */
export function remoteMemories(connect: () => MemoryBackend): MemoryStorage {
  const { use, unopened, close } = lazyConnection(connect);

  return {
    async upsert(memory, index) {
      const replaces = memory.replaces === undefined ? undefined : hexKeyOf(memory.tenant, memory.replaces);
      const [kept] = await use((backend) => backend.upsert([{ ...rowOf(memory, index), replaces }]));
      return kept;
    },
    search: (reader, terms, limit) => use((backend) => searchByTerms(backend, reader, terms, limit)),
    list: (page) => use((backend) => list(backend, page)),
    async delete(filter, idempotencyKey) {
      const selection = selectionOf(filter, DELETE_BATCH);
      for (let total = 0; ; ) {
        const receipt = idempotencyKey === undefined ? undefined : { key: hexKeyOf(idempotencyKey), total };
        const { count, hasMore } = await use((backend) => backend.remove(selection, receipt));
        total += count;
        if (!hasMore) return total;
      }
    },
    vectors: vectorsOf(use),
    contents: contentsOf(use, () => unopened((backend) => backend.exists())),
    close,
  };
}

async function list(backend: MemoryBackend, page: MemoryPage): Promise<Memory[]> {
  const { tenant, visibleTo: user, after, limit } = page;
  const partitions = user === undefined ? [undefined] : hexPartitionsOf({ tenant, user });
  const before = after && positionOf(after);
  const lists = await Promise.all(
    partitions.map((partition) => backend.select({ ...selectionOf(page, limit, partition), before })),
  );
  return lists
    .flat()
    .sort((a, b) => b.at - a.at || Buffer.compare(Buffer.from(b.id), Buffer.from(a.id)))
    .slice(0, limit);
}

function vectorsOf(use: Use<MemoryBackend>): MemoryVectors {
  return {
    missing: (reader, space, limit) =>
      use(async (backend) => {
        const lists = await Promise.all(
          hexPartitionsOf(reader).map((partition) => backend.missing(partition, space, limit)),
        );
        return lists.flat().slice(0, limit);
      }),
    put: ({ tenant, id }, space, vector) =>
      use((backend) => backend.place(hexKeyOf(tenant, id), placementOf(space, vector))),
    search: (reader, space, vector, limit) => use((backend) => searchByVector(backend, reader, space, vector, limit)),
  };
}

function contentsOf(use: Use<MemoryBackend>, exists: () => Promise<boolean>): MemoryContents {
  return {
    async *all() {
      if (!(await exists())) return;
      const rows = paged<ListedRow>((last) => use((backend) => backend.rowsAfter(last?.cursor)));
      for await (const { memory, space, vector } of rows) yield { memory, space, vector: vector && stepsOf(vector) };
    },
    async restore(memories) {
      const rows = memories.map(({ memory, index, space, vector }) => ({
        ...rowOf(memory, index),
        ...(space !== undefined && placementOf(space, vector)),
      }));
      if (rows.length > 0) await use((backend) => backend.upsert(rows));
    },
  };
}
