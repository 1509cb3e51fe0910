import { hasCode, messageOf } from "../../core/errors.js";
import type { RunResult } from "../../core/result.js";
import { timerMs } from "../../core/settings.js";
import type { Append, Store } from "../../core/store.js";
import type { Runtime, RuntimeOptions } from "../../runtime/api.js";
import { assembleRuntime } from "../../runtime/runtime.js";
import { memoryStore } from "../../stores/memory.js";
import type { CrashCase } from "./api.js";
import { Breach } from "./breach.js";
import type { FaultSchedule } from "./faults.js";
import { instrument } from "./instrument.js";
import { Life } from "./life.js";
import { Player } from "./player.js";
import { Replies } from "./replies.js";
import { judgeEntry, judgeStore } from "./rules.js";
import { Witness } from "./witness.js";

/** One case, played to its end through as many runtimes as its faults use up. */
export class Trial {
  readonly #options: RuntimeOptions;
  readonly #store: Store;
  readonly #faults: FaultSchedule;
  readonly #witness = new Witness();
  readonly #replies: Replies;
  readonly #player: Player;
  /** Rejects with the first breach, wherever it is seen. */
  readonly #broken: Promise<never>;
  #report!: (breach: Breach | undefined) => void;

  constructor(given: CrashCase, faults: FaultSchedule) {
    const { input, followUps, agent, context, limits, identity, approver, answer, check, store, ...options } = given;
    this.#options = options;
    this.#store = store ?? memoryStore();
    this.#faults = faults;
    this.#replies = new Replies(faults);
    this.#player = new Player(given, this.#witness);
    this.#broken = new Promise((_, reject) => {
      this.#report = (breach) => breach && reject(breach);
    });
    this.#broken.catch(() => {});
  }

  /** Resolves to the result of each run. Rejects with a `Breach` if a promise is broken. */
  async run(timeoutMs: number): Promise<readonly RunResult[]> {
    const late = (): void => this.#report(new Breach("durable", `the run did not end within ${timeoutMs} ms.`));
    const timer = setTimeout(late, timerMs(timeoutMs));
    try {
      while (!(await this.#live()));
      this.#report(await judgeStore(this.#witness, this.#store));
      return await Promise.race([this.#broken, this.#player.results]);
    } finally {
      clearTimeout(timer);
    }
  }

  async close(): Promise<void> {
    await Promise.all((this.#options.extensions ?? []).map((extension) => extension.close?.()));
    await this.#store.close();
  }

  /** Resolves to whether the case came to its end in this life. */
  async #live(): Promise<boolean> {
    const life = new Life(this.#store, this.#faults, (append) => this.#onStored(append));
    const probes = { life, witness: this.#witness, replies: this.#replies, report: this.#report };
    const runtime = assembleRuntime(instrument(this.#options, probes), memoryStore);
    try {
      return (await Promise.race([this.#broken, life.died, this.#play(runtime, life)])) ?? false;
    } finally {
      await life.end();
      // Cut off from the store and the host's code, all that this can do is stop the timers and abort the signals.
      await runtime.close({ timeoutMs: 0 });
    }
  }

  async #play(runtime: Runtime, life: Life): Promise<boolean> {
    const { history } = this.#faults;
    for (let isNewProcess = true; ; isNewProcess = false) {
      const faultsBefore = history.length;
      try {
        await this.#player.play(runtime, isNewProcess);
        return true;
      } catch (error) {
        if (life.isCutOff && !(error instanceof Breach)) return false;
        if (hasCode(error, "store_error") && history.length > faultsBefore) continue;
        const isWrongCase = history.length === 0 ? !hasCode(error, "store_error") : hasCode(error, "invalid_config");
        if (error instanceof Breach || isWrongCase) throw error;
        throw new Breach("durable", `the run cannot go on: ${messageOf(error)}`, error);
      }
    }
  }

  #onStored(append: Append): void {
    for (const entry of append.entries) {
      this.#report(judgeEntry(this.#witness, entry));
      this.#witness.stored(append, entry);
    }
  }
}
