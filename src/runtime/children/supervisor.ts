import { type Child, canAdvance } from "../../core/children/state.js";
import type { RunExecution } from "../execution/execution.js";
import type { Engine } from "../engine.js";
import { LocalRunner } from "./local-runner.js";
import type { ChildRunner } from "./runner.js";

/** Keeps a run's children going. Whatever happens in the parent's journal makes it look again. */
export class ChildSupervisor {
  /** Counts the parent's entries and the ends of stretches, so that a reader can tell if anything has happened. */
  changes = 0;
  readonly #engine: Engine;
  readonly #parent: RunExecution;
  readonly #runners = new Map<string, ChildRunner>();
  #waiters: (() => void)[] = [];
  /** Fails the parent, but only once the other children have stopped: an abort would leave their calls unknown. */
  #failure: { readonly cause: unknown } | undefined;

  constructor(engine: Engine, parent: RunExecution) {
    this.#engine = engine;
    this.#parent = parent;
    parent.signal.addEventListener("abort", () => {
      for (const runner of this.#runners.values()) runner.stop();
      this.#changed();
    });
  }

  get isBusy(): boolean {
    return this.#runners.size > 0;
  }

  get hasUnsettledCall(): boolean {
    return [...this.#runners.values()].some((runner) => runner.hasUnsettledCall);
  }

  /** Resolves when the condition holds, or when no child is under way. Throws `Halt` if the parent must stop. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition() && this.isBusy && this.#parent.isActive) {
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
    if (!condition()) this.#parent.checkMayStart();
  }

  schedule(): void {
    const parent = this.#parent;
    const mayStart = parent.isActive && !this.#engine.isClosing && !this.#failure;
    for (const child of mayStart ? parent.run.children : []) {
      if (!canAdvance(child)) continue;
      const runner = this.#runners.get(child.started.childRunId);
      if (runner) runner.passAnswers();
      else if (!this.#waitsForPlace(child)) this.#begin(child);
    }
    if (this.#failure && !this.isBusy) parent.stop(this.#failure.cause);
    this.#changed();
  }

  /** A task that has waited goes on when its team lets it, so that no more run at once than may. */
  #waitsForPlace({ started }: Child): boolean {
    return (
      this.#parent.run.plan?.tasks.some(({ id, status }) => id === started.taskId && status === "waiting") ?? false
    );
  }

  #begin(child: Child): void {
    const { childRunId } = child.started;
    const runner =
      this.#engine.fleet?.runnerOf(this.#parent, child) ?? new LocalRunner(this.#engine, this.#parent, child);
    this.#runners.set(childRunId, runner);
    this.#engine.inBackground(async () => {
      await runner.run().catch((cause) => {
        this.#failure ??= { cause };
      });
      this.#runners.delete(childRunId);
      this.schedule();
    });
  }

  #changed(): void {
    this.changes++;
    for (const wake of this.#waiters.splice(0)) wake();
  }
}
