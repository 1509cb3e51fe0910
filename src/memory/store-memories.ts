import { resolve } from "node:path";
import { TSManusError } from "../core/errors.js";
import type { MemoryStorage, MemoryVectors } from "../core/memory-storage.js";
import type { Store } from "../core/store.js";
import { holdsMemories } from "../stores/sqlite/memories/connection.js";
import { DEFAULT_STORE_PATH } from "../stores/sqlite/store.js";

/** The storage beside a store's journals. Throws where memories would be out of the runtime's reach, or left behind. */
export function memoriesBeside({ memories }: Store): MemoryStorage {
  const here = `longTermMemory({ store: sqliteMemoryStorage("${DEFAULT_STORE_PATH}") })`;
  if (!memories) {
    throw new TSManusError(
      "invalid_config",
      "longTermMemory() keeps memories in the runtime's store, and this store cannot hold them. Set its option `store`: " +
        `postgresMemoryStorage(url) or redisMemoryStorage(url) for all machines, or ${here} for one.`,
    );
  }
  const local = resolve(DEFAULT_STORE_PATH);
  if (memories.file !== local && memories.file !== ":memory:" && holdsMemories(local)) {
    throw new TSManusError(
      "invalid_config",
      `longTermMemory() keeps memories in the runtime's store, but ${local} holds some, which would be left behind. ` +
        `To go on with those, set ${here}. To do without them, set \`store\` to another storage, or move that file away.`,
    );
  }
  let opened: Promise<MemoryStorage> | undefined;
  const open = (): Promise<MemoryStorage> => (opened ??= memories.open());
  return forwarding(open, async () => (await opened)?.close());
}

/** A storage whose calls go to whatever `current` gives. */
export function forwarding(
  current: () => MemoryStorage | Promise<MemoryStorage>,
  close: () => Promise<void>,
): MemoryStorage {
  async function vectors(): Promise<MemoryVectors> {
    const found = (await current()).vectors;
    if (found) return found;
    throw new TSManusError("invalid_config", "The store's memories keep no vectors, which an embedder needs.");
  }
  return {
    upsert: async (...given) => (await current()).upsert(...given),
    search: async (...given) => (await current()).search(...given),
    delete: async (...given) => (await current()).delete(...given),
    list: async (...given) => (await current()).list(...given),
    vectors: {
      missing: async (...given) => (await vectors()).missing(...given),
      put: async (...given) => (await vectors()).put(...given),
      search: async (...given) => (await vectors()).search(...given),
    },
    close,
  };
}
