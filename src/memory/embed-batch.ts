import type { Embedder, Vector } from "../core/embedder.js";
import { BACKGROUND_MS, embedChecked, isOutage, withinTime } from "./guarded-embedder.js";
import { SAMPLE_FACTS } from "./similarity-floor.js";

export const BATCH = 16;

export interface BatchSettings {
  readonly embedder: Embedder;
  /** The dimensions that each vector must have. */
  readonly size?: number;
  readonly signal: AbortSignal;
  /** Hears of each text that is refused. */
  readonly onError: (error: unknown) => void;
}

/** Embeds a harmless text. If that fails, the fault is in the service, the key or the account. */
export async function probe(settings: BatchSettings): Promise<Vector> {
  return (await embed(settings, SAMPLE_FACTS.slice(0, 1)))[0] as Vector;
}

/** A text that the provider refuses, for its length or its content, gets no vector and does not hold up the others. */
export async function embedBatch(
  settings: BatchSettings,
  texts: readonly string[],
): Promise<readonly (Vector | undefined)[]> {
  try {
    return await embed(settings, texts);
  } catch (error) {
    if (isOutage(error)) throw error;
    await probe(settings);
    if (texts.length === 1) {
      settings.onError(error);
      return [undefined];
    }
    const vectors: (Vector | undefined)[] = [];
    for (const text of texts) vectors.push(...(await embedBatch(settings, [text])));
    return vectors;
  }
}

function embed({ embedder, size, signal: outer }: BatchSettings, texts: readonly string[]): Promise<readonly Vector[]> {
  return withinTime(BACKGROUND_MS, outer, (signal) =>
    embedChecked(embedder, texts, { purpose: "memory", signal }, size),
  );
}
