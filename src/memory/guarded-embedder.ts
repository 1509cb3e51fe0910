import { untilAborted } from "../core/abort.js";
import { timerMs } from "../core/clock.js";
import type { Embedder, EmbedOptions, Vector } from "../core/embedder.js";
import { TSManusError } from "../core/errors.js";

/** For a request that no run waits for. */
export const BACKGROUND_MS = 120_000;

/** Gives `work` a signal that aborts after `ms`, and with `outer`. */
export async function withinTime<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const stop = new AbortController();
  const forward = (): void => stop.abort(outer.reason);
  const expire = (): void =>
    stop.abort(new TSManusError("model_error", `The embedder did not answer in ${ms} ms.`, { retryable: true }));
  const timer = setTimeout(expire, timerMs(ms));
  outer.addEventListener("abort", forward);
  try {
    return await untilAborted(work(stop.signal), stop.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener("abort", forward);
  }
}

/** One vector of finite numbers for each text, all of one size, or an error. */
export async function embedChecked(
  embedder: Embedder,
  texts: readonly string[],
  options: EmbedOptions,
  size?: number,
): Promise<readonly Vector[]> {
  const vectors = await embedder.embed(texts, options);
  const wanted = size ?? vectors?.[0]?.length;
  const isSound = (vector: Vector): boolean => vector?.length === wanted && Array.from(vector).every(Number.isFinite);
  if (wanted && vectors?.length === texts.length && vectors.every(isSound)) return vectors;
  const expected = `${texts.length} vectors of ${wanted || "some"} finite numbers`;
  throw new TSManusError("model_error", `The embedder ${embedder.id} did not return ${expected}.`);
}

/** The failure says nothing about the texts: the service is down, slow or overloaded. */
export function isOutage(error: unknown): boolean {
  return !(error instanceof TSManusError) || error.retryable;
}
