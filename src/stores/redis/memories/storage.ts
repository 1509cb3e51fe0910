import type { Memory } from "../../../core/memory.js";
import type { MemoryStorage } from "../../../core/memory-storage.js";
import type { MemoryBackend, Placement } from "../../memories/backend.js";
import { remoteMemories } from "../../memories/storage.js";
import { bytesIn } from "../../memories/vectors.js";
import { checkFormat } from "../../remote/failures.js";
import { escapeId, unescapeId } from "../../remote/writes.js";
import type { RedisClient, RedisOptions } from "../options.js";
import { RedisServer, type Script } from "../server.js";
import * as scripts from "./scripts.js";

type Ask = <Answer>(script: Script, request: object) => Promise<Answer>;

/** Memories in Redis 7, with no module, under a prefix that may be the journal's. It connects at its first use. */
export function redisMemoryStorage(server: string | RedisClient, options: RedisOptions = {}): MemoryStorage {
  return remoteMemories(() => backendOn(new RedisServer("redisMemoryStorage", server, options)));
}

function memoryIn(json: string): Memory {
  return JSON.parse(json) as Memory;
}

function fieldsOf({ space = "", vector }: Partial<Placement>): { space: string; vector?: string } {
  return { space: escapeId(space), vector: vector?.toString("base64") };
}

function backendOn(redis: RedisServer): MemoryBackend {
  const ask = ((script, request) => redis.run(script, [JSON.stringify(request)])) as Ask;
  async function exists(): Promise<boolean> {
    const found = Number(await ask(scripts.GET_FORMAT, {}));
    checkFormat(redis.address.name, found, scripts.FORMAT);
    return found > 0;
  }

  return {
    ...textSearchOn(ask),
    exists,
    // The first write marks the format.
    open: async () => void (await exists()),
    async upsert(rows) {
      const flat = rows.map((row) => ({
        ...row,
        ...fieldsOf(row),
        memory: JSON.stringify(row.memory),
        tokens: row.tokens.join(" "),
      }));
      return (await ask<(string | null)[]>(scripts.UPSERT, flat)).map((json) => (json ? memoryIn(json) : undefined));
    },
    select: async (selection) => (await ask<string[]>(scripts.SELECT, selection)).map(memoryIn),
    async remove(selection, receipt) {
      const [count, hasMore] = await ask<unknown[]>(scripts.REMOVE, { selection, receipt });
      return { count: Number(count), hasMore: Number(hasMore) === 1 };
    },
    missing: async (partition, space, limit) =>
      (await ask<string[]>(scripts.MISSING, { partition, space: escapeId(space), limit })).map(memoryIn),
    place: async (key, placement) => void (await ask(scripts.PLACE, { key, ...fieldsOf(placement) })),
    async vectorsAfter(partition, space, after) {
      const rows = await ask<unknown[][]>(scripts.VECTORS_AFTER, { partition, space: escapeId(space), after });
      return rows.map(([number, vector]) => ({ number: Number(number), vector: bytesIn(vector) }));
    },
    async rowsAfter(last) {
      const from = last === undefined ? "-" : `(${last}`;
      const rows = await ask<[string, string, string, unknown][]>(scripts.ROWS_AFTER, { from });
      return rows.map(([cursor, json, space, vector]) => ({
        cursor,
        memory: memoryIn(json),
        space: unescapeId(space) || undefined,
        vector: bytesIn(vector),
      }));
    },
    close: async () => redis.close(),
  };
}

/** A host's client may give numbers as strings. */
function textSearchOn(ask: Ask): Pick<MemoryBackend, "statistics" | "postings" | "read"> {
  return {
    async statistics(partitions, tokens) {
      const [extents, frequencies] = await ask<[unknown[][], unknown[]]>(scripts.STATISTICS, { partitions, tokens });
      return {
        partitions: extents.map(([size, terms]) => ({ size: Number(size), terms: Number(terms) })),
        frequencies: frequencies.map(Number),
      };
    },
    async postings(lookUps, limit) {
      const lists = await ask<string[]>(scripts.POSTINGS, { lookUps, limit });
      return lists.map((list) => (list ? list.split(" ").map(Number) : []));
    },
    async read(partitions, numbers) {
      const rows = await ask<[string, string, string][]>(scripts.READ, numbers);
      return new Map(
        rows.flatMap(([partition, json, tokens], place) =>
          partitions.includes(partition)
            ? [[numbers[place] as number, { memory: memoryIn(json), terms: tokens.split(" ") }]]
            : [],
        ),
      );
    },
  };
}
