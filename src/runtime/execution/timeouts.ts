import { systemClock } from "../../core/clock.js";
import { timerMs } from "../../core/settings.js";
import type { RunExecution } from "./execution.js";
import { RunFailure } from "../../core/run-failure.js";

/** A drive's limits of time: for each step, and for a task as a whole. */
export class Timeouts {
  readonly #execution: RunExecution;
  readonly #task: NodeJS.Timeout | undefined;
  readonly #begunAt: number;
  #step: NodeJS.Timeout | undefined;
  #overdue: RunFailure | undefined;

  constructor(execution: RunExecution) {
    this.#execution = execution;
    const ms = execution.run.parent?.timeoutMs;
    const { workedMs = 0 } = execution.run;
    this.#begunAt = systemClock.monotonic() - workedMs;
    const failure = (): RunFailure => new RunFailure("task_timeout", `It took over ${ms} ms.`);
    this.#task = this.#set(ms && Math.max(0, ms - workedMs), failure);
  }

  /** How long the task has taken, with the drives before this one. Absent if it has no limit. */
  get workedMs(): number | undefined {
    return this.#task && Math.ceil(systemClock.monotonic() - this.#begunAt);
  }

  stopStep(): void {
    clearTimeout(this.#step);
  }

  restartStep(): void {
    const ms = this.#execution.limits.stepTimeoutMs;
    const message = `A step took over ${ms} ms. Resume the run with a higher stepTimeoutMs.`;
    this.stopStep();
    this.#step = this.#set(ms, () => new RunFailure("step_timeout", message));
  }

  /** Nobody resumes a child that has timed out, so it first sees its `external` calls through, or their outcome would stay unknown. */
  stopIfOverdue(): void {
    const execution = this.#execution;
    if (this.#overdue && !(execution.run.parent && execution.hasUnsettledCall)) execution.stop(this.#overdue);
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
