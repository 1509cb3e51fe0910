import { Pause } from "../../core/halt.js";
import type { TokenBudget } from "../../core/program.js";
import { overBudget } from "../../core/run-failure.js";
import type { RunState } from "../../core/state.js";
import type { Usage } from "../../core/usage.js";

/** Prompts that are in flight together may take this share of what is left. The rest is for their replies. */
const PROMPT_SHARE = 0.8;

/** Tokens that are set aside until the budget's run has heard that they were spent. */
export interface Reservation {
  readonly tokens: number;
  resize(tokens: number): void;
  release(): void;
}

interface Waiter {
  readonly tokens: number;
  admit(): void;
  refuse(cause: unknown): void;
}

/**
 * The tokens of a root run and all its descendants. A child in this process reserves each prompt here. A child on
 * another worker gets an allowance that is reserved here, and has a `Budget` of its own within that allowance.
 */
export class Budget implements TokenBudget {
  limit = 0;
  /** Spent, by estimate, on the replies that are under way in this process's part of the tree. */
  streaming = 0;
  readonly #top: RunState;
  #elsewhere = 0;
  #reservations: Set<Reservation> | undefined;
  #waiters: Set<Waiter> | undefined;
  #reserved = 0;

  /** `top` is the root, or a child whose parent executes elsewhere. */
  constructor(top: RunState, limit: number) {
    this.#top = top;
    this.setLimit(limit);
  }

  setLimit(limit: number): void {
    // It is stored for children on other workers, and JSON has no infinity.
    this.limit = Math.min(limit, Number.MAX_SAFE_INTEGER);
  }

  /** A prompt that is alone in flight does not count, as in a run with no children. */
  get left(): number {
    return this.#unspent - ((this.#reservations?.size ?? 0) > 1 ? this.#reserved : 0);
  }

  /** What can still be reserved without a wait. */
  get #free(): number {
    return Math.min(this.#unspent * PROMPT_SHARE, this.#allowed) - this.#reserved;
  }

  get #unspent(): number {
    return this.limit - tokensOf(this.#top.usage) - this.#elsewhere - this.streaming;
  }

  get #allowed(): number {
    return (this.#top.allowance ?? Number.POSITIVE_INFINITY) - tokensOf(this.#top.usage);
  }

  /** The root may not have heard of all that was spent here yet, so this never counts too much. */
  learn(ofRoot: Usage): void {
    this.#elsewhere = Math.max(this.#elsewhere, tokensOf(ofRoot) - tokensOf(this.#top.usage));
  }

  /** Sets tokens aside at once, whether they are there or not. */
  take(tokens: number): Reservation {
    this.#reservations ??= new Set();
    const all = this.#reservations;
    const reservation = {
      tokens,
      resize: (size: number): void => {
        reservation.tokens = size;
        this.#serve();
      },
      release: (): void => {
        if (all.delete(reservation)) this.#serve();
      },
    };
    all.add(reservation);
    this.#reserved += tokens;
    return reservation;
  }

  /**
   * Waits in line until the tokens are free, or until nothing else is in flight. So a tree passes its budget by one
   * prompt at most. `extra` gives what to add from the tokens that are free then. Rejects if the budget is used up,
   * and with a `Pause` if the allowance is.
   */
  reserve(tokens: number, signal: AbortSignal, extra?: (free: number) => number): Promise<Reservation> {
    this.#waiters ??= new Set();
    const waiters = this.#waiters;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const leave = (): void => {
        waiters.delete(waiter);
        signal.removeEventListener("abort", onAbort);
      };
      const onAbort = (): void => {
        waiter.refuse(signal.reason);
        this.#serve();
      };
      const waiter: Waiter = {
        tokens,
        admit: () => {
          leave();
          resolve(this.take(tokens + (extra?.(Math.max(0, this.#free - tokens)) ?? 0)));
        },
        refuse(cause: unknown): void {
          leave();
          reject(cause);
        },
      };
      signal.addEventListener("abort", onAbort);
      waiters.add(waiter);
      this.#serve();
    });
  }

  #serve(): void {
    this.#reserved = 0;
    for (const { tokens } of this.#reservations ?? []) this.#reserved += tokens;
    for (const waiter of this.#waiters ?? []) {
      if (waiter.tokens < this.#free) waiter.admit();
      else if (this.#reservations?.size) return;
      else if (this.#unspent <= 0) waiter.refuse(overBudget(this.limit));
      else if (waiter.tokens > this.#allowed) waiter.refuse(new Pause(waiter.tokens));
      else waiter.admit();
    }
  }
}

export function tokensOf({ input, output }: Usage): number {
  return input + output;
}
