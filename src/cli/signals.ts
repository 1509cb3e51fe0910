import { constants } from "node:os";
import { EXIT } from "./exit.js";

const ENDING_SIGNALS: readonly NodeJS.Signals[] = ["SIGTERM", "SIGHUP"];

/** Thrown where a signal ends a command before it has a run to report on. */
export class Interrupted extends Error {
  readonly exitCode: number;

  constructor(exitCode: number) {
    super("Interrupted.");
    this.exitCode = exitCode;
  }
}

/** Ctrl-C means "cancel this"; SIGTERM and SIGHUP mean "let go of it". The same signal again ends the process at once. */
export class Signals {
  #interrupt = new AbortController();
  readonly #ending = new AbortController();

  constructor() {
    process.on("SIGINT", () => {
      if (this.interrupt.aborted) process.exit(EXIT.cancelled);
      this.#interrupt.abort(new Interrupted(EXIT.cancelled));
    });
    for (const name of ENDING_SIGNALS) {
      process.on(name, () => {
        const exitCode = 128 + constants.signals[name];
        // A terminal that closes sends SIGHUP twice: once through the shell, and once itself.
        if (this.ending.aborted && name === "SIGTERM") process.exit(exitCode);
        this.#ending.abort(new Interrupted(exitCode));
      });
    }
  }

  get interrupt(): AbortSignal {
    return this.#interrupt.signal;
  }

  get ending(): AbortSignal {
    return this.#ending.signal;
  }

  get either(): AbortSignal {
    return AbortSignal.any([this.interrupt, this.ending]);
  }

  /** The code that a shell would report for the signal that came, if one has. */
  get exitCode(): number | undefined {
    return ((this.ending.reason ?? this.interrupt.reason) as Interrupted | undefined)?.exitCode;
  }

  /** Makes the next Ctrl-C a first one again. */
  rearm(): void {
    this.#interrupt = new AbortController();
  }
}

/** Calls `react` when the signal aborts, or now if it has. The result takes the listener off. */
export function onAbort(signal: AbortSignal, react: () => void): () => void {
  if (signal.aborted) react();
  else signal.addEventListener("abort", react, { once: true });
  return () => signal.removeEventListener("abort", react);
}
