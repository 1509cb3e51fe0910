import { setImmediate as yieldToLoop } from "node:timers/promises";
import type { Embedder, Vector } from "../core/embedder.js";
import type { Memory } from "../core/memory.js";
import type { MemoryReader, MemoryVectors } from "../core/memory-storage.js";
import { BACKGROUND_MS, embedChecked, isOutage, withinTime } from "./guarded-embedder.js";
import { SAMPLE_FACTS } from "./similarity-floor.js";

const BATCH = 16;
/** A backlog of more batches than this goes on without anyone waiting for it. */
const AWAITED_BATCHES = 8;

export interface BackfillSettings {
  readonly embedder: Embedder;
  readonly vectors: MemoryVectors;
  readonly space: string;
  readonly size: number;
  readonly signal: AbortSignal;
  readonly onError: (error: unknown) => void;
}

interface Job {
  readonly awaited: Promise<void>;
  readonly done: Promise<void>;
}

/** The one way in which memories get vectors: new ones, those stored in an outage, and those of another model. */
export class Backfill {
  readonly #settings: BackfillSettings;
  readonly #jobs = new Map<string, Job>();

  constructor(settings: BackfillSettings) {
    this.#settings = settings;
  }

  /** Embeds all that the reader can see. It resolves early on a long backlog, and never rejects. */
  run(reader: MemoryReader): Promise<void> {
    const key = JSON.stringify([reader.tenant, reader.user]);
    const running = this.#jobs.get(key);
    if (running) return running.awaited;
    let release = (): void => {};
    const awaited = new Promise<void>((resolve) => {
      release = resolve;
    });
    const done = this.#drain(reader, release)
      .catch(this.#settings.onError)
      .finally(() => {
        this.#jobs.delete(key);
        release();
      });
    this.#jobs.set(key, { awaited, done });
    return awaited;
  }

  async settled(): Promise<void> {
    await Promise.all([...this.#jobs.values()].map((job) => job.done));
  }

  async #drain(reader: MemoryReader, release: () => void): Promise<void> {
    const { vectors, space, signal } = this.#settings;
    for (let batches = 0; !signal.aborted; batches++) {
      if (batches === AWAITED_BATCHES) release();
      const memories = await vectors.missing(reader, space, BATCH);
      if (memories.length === 0) return;
      await this.#fill(memories);
      await yieldToLoop();
    }
  }

  /** A text that the provider refuses, for its length or its content, must not hold up the others for ever. */
  async #fill(memories: readonly Memory[]): Promise<void> {
    const { vectors, space, onError } = this.#settings;
    let made: readonly Vector[] = [];
    try {
      made = await this.#embed(memories.map(({ text }) => text));
    } catch (error) {
      if (isOutage(error)) throw error;
      // If a harmless text fails too, the fault is in the key or the account.
      await this.#embed(SAMPLE_FACTS.slice(0, 1));
      if (memories.length > 1) {
        for (const memory of memories) await this.#fill([memory]);
        return;
      }
      onError(error);
    }
    for (const [index, memory] of memories.entries()) await vectors.put(memory, space, made[index]);
  }

  #embed(texts: readonly string[]): Promise<readonly Vector[]> {
    const { embedder, size, signal: closing } = this.#settings;
    return withinTime(BACKGROUND_MS, closing, (signal) =>
      embedChecked(embedder, texts, { purpose: "memory", signal }, size),
    );
  }
}
