import { setImmediate as nextTurn } from "node:timers/promises";
import { TSManusError } from "../../core/errors.js";
import type { Append, AppendOutcome, Store, StoredRun } from "../../core/store.js";
import type { FaultSchedule } from "./faults.js";

function storeIsGone(): TSManusError {
  return new TSManusError("store_error", "The crash kit has taken the store away.");
}

/** Only one runtime of a case is alive at a time, so any other's lease is as good as over. */
function withoutLease(run: StoredRun): StoredRun {
  return { ...run, leased: false };
}

/** What would be one process: a runtime's access to the store, from its start until a fault ends it. */
export class SimulatedProcess {
  /** Once set, none of the host's code may be called. */
  isDead = false;
  /** Once set, nothing reaches the store. */
  isCutOff = false;
  readonly died: Promise<undefined>;
  readonly store: Store;
  readonly #real: Store;
  readonly #faults: FaultSchedule;
  readonly #onStored: (append: Append) => void;
  readonly #writing = new Set<Promise<unknown>>();
  #markDead!: (nothing: undefined) => void;

  constructor(real: Store, faults: FaultSchedule, onStored: (append: Append) => void) {
    this.#real = real;
    this.#faults = faults;
    this.#onStored = onStored;
    this.died = new Promise((resolve) => {
      this.#markDead = resolve;
    });
    this.store = {
      append: (append) => this.#append(append),
      read: (session, after, limit) => this.#reach().read(session, after, limit),
      heads: (sessions) => this.#reach().heads(sessions),
      lastCheckpoint: (session) => this.#reach().lastCheckpoint(session),
      getRun: (runId) =>
        this.#reach()
          .getRun(runId)
          .then((run) => run && withoutLease(run)),
      listRuns: async (query) => (await this.#reach().listRuns(query)).map(withoutLease),
      renew: (owner, runIds, leaseMs) => this.#reach().renew(owner, runIds, leaseMs),
      getClaim: (key) => this.#reach().getClaim(key),
      erase: (erasure) => this.#reach().erase(erasure),
      memories: real.memories,
      close: async () => {},
    };
  }

  /** Resolves once the writes that were already on their way have landed. */
  async end(): Promise<void> {
    this.#die();
    await Promise.allSettled(this.#writing);
  }

  #die(): void {
    this.isDead = this.isCutOff = true;
    this.#markDead(undefined);
  }

  #reach(): Store {
    if (this.isCutOff) throw storeIsGone();
    return this.#real;
  }

  async #append(append: Append): Promise<AppendOutcome> {
    // A write takes time in any real store. Without that, code that fails to wait for one would pass.
    await nextTurn();
    this.#reach();
    const fault = this.#faults.next(append);
    if (fault === "before") this.#die();
    const writing = this.#write(append);
    this.#writing.add(writing);
    const outcome = await writing.finally(() => this.#writing.delete(writing));
    if (fault === "after") this.#die();
    if (fault === "unconfirmed") this.isCutOff = true;
    if (fault === "retried") throw new Error("The crash kit has lost the store's reply");
    if (fault || this.isCutOff) throw storeIsGone();
    return outcome;
  }

  async #write(append: Append): Promise<AppendOutcome> {
    const outcome = await this.#reach().append(append);
    if (outcome === "stored") this.#onStored(append);
    return outcome;
  }
}
