import { type Child, canAdvance } from "../../core/family/children.js";
import type { Drive } from "../drive/drive.js";
import type { Engine } from "../engine.js";
import { LocalStretch } from "./local-stretch.js";
import type { Stretch } from "./stretch.js";

/** Keeps a run's children going. Whatever happens in the parent's journal makes it look again. */
export class Brood {
  /** Counts the parent's entries and the ends of stretches, so that a reader can tell if anything has happened. */
  changes = 0;
  readonly #engine: Engine;
  readonly #parent: Drive;
  readonly #stretches = new Map<string, Stretch>();
  #waiters: (() => void)[] = [];
  /** Fails the parent, but only once the other children have stopped: an abort would leave their calls unknown. */
  #failure: { readonly cause: unknown } | undefined;

  constructor(engine: Engine, parent: Drive) {
    this.#engine = engine;
    this.#parent = parent;
    parent.signal.addEventListener("abort", () => {
      for (const stretch of this.#stretches.values()) stretch.stop();
      this.#changed();
    });
  }

  get isBusy(): boolean {
    return this.#stretches.size > 0;
  }

  get hasUnsettledCall(): boolean {
    return [...this.#stretches.values()].some((stretch) => stretch.hasUnsettledCall);
  }

  /** Resolves when the condition holds, or when no child is under way. Throws `Halt` if the parent must stop. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition() && this.isBusy && this.#parent.isDriving) {
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
    if (!condition()) this.#parent.checkMayStart();
  }

  tend(): void {
    const parent = this.#parent;
    const mayStart = parent.isDriving && !this.#engine.isClosing && !this.#failure;
    for (const child of mayStart ? parent.run.children : []) {
      if (!canAdvance(child)) continue;
      const stretch = this.#stretches.get(child.started.childRunId);
      if (stretch) stretch.passAnswers();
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
    const stretch =
      this.#engine.fleet?.stretchOf(this.#parent, child) ?? new LocalStretch(this.#engine, this.#parent, child);
    this.#stretches.set(childRunId, stretch);
    this.#engine.inBackground(async () => {
      await stretch.run().catch((cause) => {
        this.#failure ??= { cause };
      });
      this.#stretches.delete(childRunId);
      this.tend();
    });
  }

  #changed(): void {
    this.changes++;
    for (const wake of this.#waiters.splice(0)) wake();
  }
}
