import { Halt } from "../../core/halt.js";
import type { Write } from "../../core/write.js";
import type { ParentLink, RunExecution } from "../execution/execution.js";
import { ChildRunner } from "./runner.js";

/** Executes the child in the parent's process, so the root's lease decides who owns the whole tree. */
export class LocalRunner extends ChildRunner implements ParentLink {
  #execution: RunExecution | undefined;

  get hasUnsettledCall(): boolean {
    return this.#execution?.hasUnsettledCall ?? false;
  }

  passAnswers(): void {
    const execution = this.#execution;
    if (execution && this.child.answers.length > 0)
      execution.context.commit(() => this.answersFor(execution.context.run)).catch(() => {});
  }

  stop(): void {
    this.#execution?.stop(new Halt());
  }

  async report(): Promise<void> {
    await this.parent.context.commit(() => this.reportWrite(false));
    await this.parent.parentLink?.report();
  }

  protected releaseTokens(): void {
    const release = this.#execution?.reservation?.release;
    if (release) Promise.resolve(this.parent.parentLink?.report()).then(release, release);
  }

  protected async advance(): Promise<void> {
    const { engine, journal } = this;
    const { childRunId } = this.started;
    // The parent's last execution in this process may still be letting go of the child.
    await engine.leases.get(childRunId)?.ended;
    await journal.sync();
    await journal.commit(childRunId, () => this.#opening());
    this.#execution = engine.executeIfOwned(journal, childRunId, this);
    if (!this.parent.isActive) this.stop();
    await this.#execution?.ended;
    if (this.#execution?.storeError) throw this.#execution.storeError;
  }

  /** The parent's lease covers the child, so the child is taken from whoever has it. */
  async #opening(): Promise<Write | undefined> {
    if (this.hasEnded) return undefined;
    // After the child's journal was read: if a new owner of the parent takes the child first, this write conflicts.
    await this.parent.journal.sync();
    this.parent.context.checkMayStart();
    const run = this.childRun;
    if (!run) return { entries: [this.firstEntry()] };
    const { entries, claims } = await this.answersFor(run);
    const limits = this.started.duty && this.parent.context.run.limits;
    return { entries: [...entries, { type: "run.resumed", owner: this.engine.owner, limits }], claims };
  }
}
