interface Ticket {
  readonly stop: AbortController;
  readonly onPulse: (() => void) | undefined;
}

/** Runs jobs one at a time, in order. An aborted job rejects at once, and the next starts when it has unwound. */
export class Queue {
  readonly #tickets = new Set<Ticket>();
  #last: Promise<unknown> = Promise.resolve();

  /** The running job is getting on. Those that wait hear of it too, so that they do not look dead. */
  readonly pulse = (): void => {
    for (const ticket of this.#tickets) ticket.onPulse?.();
  };

  run<T>(job: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal, onPulse?: () => void): Promise<T> {
    if (signal?.aborted) return Promise.reject(signal.reason);
    const stop = new AbortController();
    const ticket: Ticket = { stop, onPulse };
    const forward = (): void => stop.abort(signal?.reason);
    const leave = (): void => {
      this.#tickets.delete(ticket);
      signal?.removeEventListener("abort", forward);
    };
    this.#tickets.add(ticket);
    signal?.addEventListener("abort", forward);

    return new Promise<T>((resolve, reject) => {
      stop.signal.addEventListener("abort", () => {
        leave();
        reject(stop.signal.reason);
      });
      const start = (): Promise<T> => (stop.signal.aborted ? Promise.reject(stop.signal.reason) : job(stop.signal));
      this.#last = this.#last.then(start).finally(leave).then(resolve, reject);
    });
  }

  /** Aborts every job, and runs `cleanUp` before any later one. */
  drain(reason: Error, cleanUp: () => Promise<void>): Promise<void> {
    for (const ticket of [...this.#tickets]) ticket.stop.abort(reason);
    const done = this.#last.then(cleanUp);
    this.#last = done.catch(() => undefined);
    return done;
  }
}
