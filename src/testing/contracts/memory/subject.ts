import type { Memory } from "../../../core/memory.js";
import type { MemoryIndex, MemoryPage, MemoryReader, MemoryStorage } from "../../../core/memory-storage.js";

export const ANN: MemoryReader = { tenant: "t", user: "ann" };
let lastTime = 1_700_000_000_000;

export function fact(id: string, text: string, rest: Partial<Memory> = {}): Memory {
  const source = { sessionId: "s", runId: "r", callId: "1.1" };
  return { id, at: lastTime++, tenant: "t", owner: "ann", visibility: "user", confidence: 1, source, text, ...rest };
}

/** Its terms are its words as they are written. */
export function indexOf({ text }: Memory): MemoryIndex {
  return { terms: [...new Set(text.split(" "))], fingerprint: text };
}

export function put(storage: MemoryStorage, memory: Memory): Promise<Memory | undefined> {
  return storage.upsert(memory, indexOf(memory));
}

/** Memories of two users and two tenants. */
export function mixed(): Memory[] {
  return [
    fact("own", "tea one"),
    fact("bob", "tea two", { owner: "bob", source: { sessionId: "b", runId: "r" } }),
    fact("shared", "tea three", { owner: "bob", visibility: "tenant" }),
    fact("foreign", "tea four", { tenant: "u" }),
    fact("foreign-shared", "tea five", { tenant: "u", visibility: "tenant" }),
  ];
}

export interface Held {
  readonly storage: MemoryStorage;
  /** Another connection to the same memories. */
  connect(): MemoryStorage;
  found(terms: readonly string[], reader?: MemoryReader, limit?: number): Promise<string[]>;
  listed(page?: Partial<MemoryPage>): Promise<string[]>;
}

export type Holding = (...memories: Memory[]) => Promise<Held>;

export interface MemorySubject {
  readonly holding: Holding;
  close(): Promise<void>;
}

export function subjectOf(open: () => MemoryStorage): MemorySubject {
  const opened: MemoryStorage[] = [];
  const connect = (): MemoryStorage => {
    const storage = open();
    opened.push(storage);
    return storage;
  };
  return {
    async holding(...memories) {
      const storage = connect();
      for (const memory of memories) await put(storage, memory);
      return {
        storage,
        connect,
        found: async (terms, reader = ANN, limit = 50) =>
          (await storage.search(reader, terms, limit)).map(({ memory }) => memory.id),
        listed: async (page) => (await storage.list({ tenant: "t", limit: 1000, ...page })).map(({ id }) => id),
      };
    },
    async close() {
      await Promise.all(opened.map((storage) => storage.close()));
    },
  };
}
