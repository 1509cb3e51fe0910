import type { Embedder } from "../core/embedder.js";
import { TSManusError } from "../core/errors.js";
import type { RunInfo } from "../core/identity.js";
import {
  type AgentMemory,
  checkInitialMemories,
  type InitialMemory,
  type Memory,
  type MemoryScope,
} from "../core/memory.js";
import type { MemoryStorage } from "../core/memory-storage.js";
import { checkOptions, is } from "../core/options.js";
import type { Store } from "../core/store.js";
import { sqliteMemoryStorage } from "../stores/sqlite/memories/storage.js";
import { DEFAULT_STORE_PATH } from "../stores/sqlite/store.js";
import { MemoryBank, memoryId } from "./bank.js";
import { briefEntry, renderMemories } from "./render.js";
import { forwarding, memoriesBeside } from "./store-memories.js";
import { memoryTools, type TenantWrites } from "./tools.js";

export interface LongTermMemoryOptions {
  /** Defaults to the runtime's store. */
  readonly store?: MemoryStorage;
  /** Makes search hybrid: by meaning as well as by words. */
  readonly embedder?: Embedder;
  /** Lets the model write memories that the whole tenant sees, in all runs or in some. Off by default. */
  readonly tenantWrites?: TenantWrites;
  /** What is recalled at a run's start. Defaults to 8 matches, in 4,000 characters. */
  readonly brief?: { readonly matches?: number; readonly chars?: number };
  /** The least cosine of a match by meaning. By default it is worked out for each model and query. */
  readonly minSimilarity?: number;
  /** How long a search waits for the embedder before it goes by text alone. Defaults to 5 seconds. */
  readonly embedTimeoutMs?: number;
  /** Hears of the embedder's failures, which never fail a run. */
  readonly onError?: (error: unknown) => void;
}

const PAGE = 500;

const OPTIONS = is.options<LongTermMemoryOptions>({
  store: is.instance("a memory storage, such as sqliteMemoryStorage(path)", ["upsert"]),
  embedder: is.instance("an embedder, such as localEmbedder()", ["embed"], { id: is.required(is.filledText) }),
  tenantWrites: is.either(is.flag, is.func),
  brief: is.options({ matches: is.atLeast(0), chars: is.atLeast(500) }),
  minSimilarity: is.between(-1, 1),
  embedTimeoutMs: is.atLeast(1),
  onError: is.func,
});

/** A misspelt field would widen the scope to the whole tenant. */
const SCOPE = is.options({ tenant: is.required(is.text), owner: is.text, sessionId: is.text });

/** Memory that lasts across sessions. Give it to `defineAgent` as `memory`. */
export function longTermMemory(options: LongTermMemoryOptions = {}): AgentMemory {
  checkOptions("longTermMemory", options, OPTIONS);
  if (options.embedder && options.store && !options.store.vectors)
    throw new TSManusError("invalid_config", "store of longTermMemory must keep vectors, since there is an embedder.");
  if (options.store) return memoryOn(options.store, options);
  // Each runtime gets a memory on its own store. This one, for the host's own calls, follows the latest of them.
  let latest = sqliteMemoryStorage(DEFAULT_STORE_PATH);
  const follower: AgentMemory = {
    ...memoryOn(
      forwarding(
        () => latest,
        () => latest.close(),
      ),
      options,
    ),
    forStore(store: Store): AgentMemory {
      latest = memoriesBeside(store);
      // A host's copy of it may have members of its own.
      return this === follower ? memoryOn(latest, options) : this;
    },
  };
  return follower;
}

function memoryOn(store: MemoryStorage, options: LongTermMemoryOptions): AgentMemory {
  const { embedder, minSimilarity } = options;
  const { tenantWrites = false, embedTimeoutMs: timeoutMs = 5_000, onError = (): void => {} } = options;
  const { matches = 8, chars = 4_000 } = options.brief ?? {};
  const { vectors } = store;
  const bank = new MemoryBank(store, embedder && vectors && { embedder, vectors, timeoutMs, minSimilarity, onError });

  async function keepInitial(run: RunInfo, initial: readonly InitialMemory[]): Promise<Memory[]> {
    checkInitialMemories(initial);
    const { tenant, user: owner, sessionId, runId } = run;
    const kept: Memory[] = [];
    for (const [index, { text, visibility = "user", confidence = 1 }] of initial.entries()) {
      const draft = { text: text.trim(), visibility, confidence, tenant, owner, source: { sessionId, runId } };
      kept.push((await bank.keep(memoryId(`${runId}.initial.${index}`), draft)) as Memory);
    }
    return kept;
  }

  const memory = {
    tools: memoryTools(bank, tenantWrites),

    async brief(
      run: RunInfo,
      input: string,
      initial: readonly InitialMemory[],
      signal: AbortSignal,
    ): Promise<string | undefined> {
      const given = await keepInitial(run, initial);
      const found = matches > 0 ? await bank.find(run, input, matches, signal) : [];
      // What the host sent with this request is shown even if no word matches: "answer in French" never would.
      const shown = new Map([...found, ...given].map((memory) => [memory.id, briefEntry(memory)]));
      return shown.size > 0 ? renderMemories([...shown.values()], chars) : undefined;
    },

    async *list(scope: MemoryScope): AsyncGenerator<Memory> {
      checkOptions("the scope", scope, SCOPE, "invalid_input");
      for (let after: Memory | undefined; ; ) {
        const page = await store.list({ ...scope, after, limit: PAGE });
        yield* page;
        if (page.length < PAGE) return;
        after = page.at(-1);
      }
    },

    async erase(scope: MemoryScope): Promise<number> {
      checkOptions("the scope", scope, SCOPE, "invalid_input");
      return store.delete(scope);
    },

    async prune(until: number): Promise<number> {
      if (!Number.isFinite(until)) throw new TSManusError("invalid_input", "prune takes a time in milliseconds.");
      return store.delete({ until });
    },

    close: (): Promise<void> => bank.close(),
  };
  return memory;
}
