import type { RunContext } from "../../core/program.js";
import { RunFailure } from "../../core/run-failure.js";

interface Timed {
  readonly context: Pick<RunContext, "run" | "limits" | "clock">;
  readonly hasUnsettledCall: boolean;
  stop(cause: unknown): void;
}

/** An execution's limits of time: for each step, and for a task as a whole. */
export class Timeouts {
  readonly #timed: Timed;
  readonly #begunAt: number;
  readonly #cancelTask: (() => void) | undefined;
  #cancelStep: (() => void) | undefined;
  #overdue: RunFailure | undefined;

  constructor(timed: Timed) {
    this.#timed = timed;
    const { run, clock } = timed.context;
    const ms = run.parent?.timeoutMs;
    const { workedMs = 0 } = run;
    this.#begunAt = clock.monotonic() - workedMs;
    const failure = (): RunFailure => new RunFailure("task_timeout", `It took over ${ms} ms.`);
    this.#cancelTask = this.#set(ms && Math.max(0, ms - workedMs), failure);
  }

  /** How long the task has taken, with the executions before this one. Absent if it has no limit. */
  get workedMs(): number | undefined {
    return this.#cancelTask && Math.ceil(this.#timed.context.clock.monotonic() - this.#begunAt);
  }

  stopStep(): void {
    this.#cancelStep?.();
  }

  restartStep(): void {
    const ms = this.#timed.context.limits.stepTimeoutMs;
    const message = `A step took over ${ms} ms. Resume the run with a higher stepTimeoutMs.`;
    this.stopStep();
    this.#cancelStep = this.#set(ms, () => new RunFailure("step_timeout", message));
  }

  /** Nobody resumes a child that has timed out, so it first finishes its `external` calls, or their outcome would stay unknown. */
  stopIfOverdue(): void {
    const timed = this.#timed;
    if (this.#overdue && !(timed.context.run.parent && timed.hasUnsettledCall)) timed.stop(this.#overdue);
  }

  clear(): void {
    this.#cancelTask?.();
    this.stopStep();
  }

  #set(ms: number | undefined, failure: () => RunFailure): (() => void) | undefined {
    if (ms === undefined) return undefined;
    return this.#timed.context.clock.setTimer(ms, () => {
      this.#overdue = failure();
      this.stopIfOverdue();
    });
  }
}
