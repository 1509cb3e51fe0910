import { systemClock } from "../core/clock.js";
import { isOutage } from "./guarded-embedder.js";

/** After an outage the embedder is left alone for this long, so that each run does not wait for it in turn. */
const PAUSE_MS = 30_000;

/** Passes an embedder's failures on to the host, and remembers its outages. */
export class EmbedderHealth {
  readonly #onError: (error: unknown) => void;
  #pausedUntil = 0;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  get isPaused(): boolean {
    return systemClock.monotonic() < this.#pausedUntil;
  }

  report(error: unknown): void {
    if (isOutage(error)) this.#pausedUntil = systemClock.monotonic() + PAUSE_MS;
    try {
      this.#onError(error);
    } catch {
      // A listener's fault must not end a run.
    }
  }

  resume(): void {
    this.#pausedUntil = 0;
  }
}
