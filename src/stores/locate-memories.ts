import type { MemoryStorage } from "../core/memory-storage.js";
import type { StorePlace } from "./locate.js";

/** The memories beside a store's journals. MySQL has none. Nothing is opened until they are used. */
export async function memoriesAt({ path, url }: Pick<StorePlace, "path" | "url">): Promise<MemoryStorage | undefined> {
  if (path !== undefined) return (await import("./sqlite/memories/storage.js")).sqliteMemoryStorage(path);
  if (url === undefined) return undefined;
  const { protocol } = new URL(url);
  if (protocol.startsWith("postgres"))
    return (await import("./postgres/memories/storage.js")).postgresMemoryStorage(url);
  if (protocol.startsWith("redis")) return (await import("./redis/memories/storage.js")).redisMemoryStorage(url);
  return undefined;
}
