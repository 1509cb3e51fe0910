import type { StateWrite } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { type Json, stringifyAnything } from "../core/json.js";
import type { Versioned } from "../core/state.js";
import type { StateKey, WorkingMemory } from "../core/tool.js";

const MAX_VALUE_CHARS = 1_000_000;
const MAX_KEYS = 10_000;
const UNSET: Versioned = { version: 0 };

/** One attempt's view of working memory: the values as it first saw them, under its own writes. */
export class MemoryDraft implements WorkingMemory {
  readonly #stored: ReadonlyMap<string, Versioned>;
  readonly #seen = new Map<string, Versioned>();
  /** Each with the version that it is based on. */
  readonly #written = new Map<string, Versioned>();

  constructor(stored: ReadonlyMap<string, Versioned>) {
    this.#stored = stored;
  }

  get<Value>(key: StateKey<Value>): Value | undefined {
    return structuredClone((this.#written.get(key) ?? this.#see(key)).value) as Value | undefined;
  }

  version(key: string): number {
    return this.#see(key).version;
  }

  set<Value>(key: StateKey<Value>, value: Value | undefined, options: { version?: number } = {}): void {
    const text = stringifyAnything(value);
    if (
      text.length > MAX_VALUE_CHARS ||
      (!this.#stored.has(key) && this.#stored.size + this.#written.size >= MAX_KEYS)
    ) {
      const limits = `${MAX_KEYS} keys of ${MAX_VALUE_CHARS} characters`;
      throw new TSManusError("invalid_input", `"${key}" does not fit into working memory, which holds ${limits}.`);
    }
    const version = options.version ?? this.#written.get(key)?.version ?? this.version(key);
    this.#written.set(key, { value: value === undefined ? undefined : (JSON.parse(text) as Json), version });
  }

  writes(): StateWrite[] {
    return [...this.#written].map(([key, { value }]) => ({ key, value }));
  }

  /** Says why the writes must be refused, if one is based on a version that has passed. */
  staleness(): string | undefined {
    for (const [key, { version }] of this.#written) {
      const now = (this.#stored.get(key) ?? UNSET).version;
      if (now !== version)
        return `the write to "${key}" is stale: it is based on version ${version}, and the key is at ${now}`;
    }
    return undefined;
  }

  #see(key: string): Versioned {
    const seen = this.#seen.get(key) ?? this.#stored.get(key) ?? UNSET;
    this.#seen.set(key, seen);
    return seen;
  }
}
