import { clock } from "../../core/clock.js";
import { timerMs } from "../../core/settings.js";
import type { Drive } from "./drive.js";
import { RunFailure } from "./failure.js";

/** A drive's limits of time: for each step, and for a task as a whole. */
export class Clocks {
  readonly #drive: Drive;
  readonly #task: NodeJS.Timeout | undefined;
  readonly #begunAt: number;
  #step: NodeJS.Timeout | undefined;
  #overdue: RunFailure | undefined;

  constructor(drive: Drive) {
    this.#drive = drive;
    const ms = drive.run.parent?.timeoutMs;
    const { workedMs = 0 } = drive.run;
    this.#begunAt = clock.monotonic() - workedMs;
    const failure = (): RunFailure => new RunFailure("task_timeout", `It took over ${ms} ms.`);
    this.#task = this.#set(ms && Math.max(0, ms - workedMs), failure);
  }

  /** How long the task has taken, with the drives before this one. Absent if it has no limit. */
  get workedMs(): number | undefined {
    return this.#task && Math.ceil(clock.monotonic() - this.#begunAt);
  }

  stopStep(): void {
    clearTimeout(this.#step);
  }

  restartStep(): void {
    const ms = this.#drive.limits.stepTimeoutMs;
    const message = `A step took over ${ms} ms. Resume the run with a higher stepTimeoutMs.`;
    this.stopStep();
    this.#step = this.#set(ms, () => new RunFailure("step_timeout", message));
  }

  /** Nobody resumes a child that has timed out, so it first sees its `external` calls through, or their outcome would stay unknown. */
  stopIfOverdue(): void {
    const drive = this.#drive;
    if (this.#overdue && !(drive.run.parent && drive.hasUnsettledCall)) drive.stop(this.#overdue);
  }

  clear(): void {
    clearTimeout(this.#task);
    clearTimeout(this.#step);
  }

  #set(ms: number | undefined, failure: () => RunFailure): NodeJS.Timeout | undefined {
    if (ms === undefined) return undefined;
    return setTimeout(() => {
      this.#overdue = failure();
      this.stopIfOverdue();
    }, timerMs(ms));
  }
}
