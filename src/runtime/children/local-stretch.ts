import { Halt } from "../../core/halt.js";
import type { Write } from "../../core/write.js";
import type { Drive, Uplink } from "../drive/drive.js";
import { Stretch } from "./stretch.js";

/** Drives the child in the parent's process, so the root's lease decides who owns the whole tree. */
export class LocalStretch extends Stretch implements Uplink {
  #drive: Drive | undefined;

  get hasUnsettledCall(): boolean {
    return this.#drive?.hasUnsettledCall ?? false;
  }

  passAnswers(): void {
    const drive = this.#drive;
    if (drive && this.child.answers.length > 0) drive.commit(() => this.answersFor(drive.run)).catch(() => {});
  }

  stop(): void {
    this.#drive?.stop(new Halt());
  }

  async report(): Promise<void> {
    await this.parent.commit(() => this.reportWrite(false));
    await this.parent.uplink?.report();
  }

  protected releaseTokens(): void {
    const release = this.#drive?.reservation?.release;
    if (release) Promise.resolve(this.parent.uplink?.report()).then(release, release);
  }

  protected async advance(): Promise<void> {
    const { engine, journal } = this;
    const { childRunId } = this.started;
    // The parent's last drive in this process may still be letting go of the child.
    await engine.keeper.get(childRunId)?.ended;
    await journal.sync();
    await journal.commit(childRunId, () => this.#opening());
    this.#drive = engine.driveIfOwned(journal, childRunId, this);
    if (!this.parent.isDriving) this.stop();
    await this.#drive?.ended;
    if (this.#drive?.storeError) throw this.#drive.storeError;
  }

  /** The parent's lease covers the child, so the child is taken from whoever has it. */
  async #opening(): Promise<Write | undefined> {
    if (this.hasEnded) return undefined;
    // After the child's journal was read: if a new owner of the parent takes the child first, this write conflicts.
    await this.parent.journal.sync();
    this.parent.checkMayStart();
    const run = this.childRun;
    if (!run) return { entries: [this.firstEntry()] };
    const { entries, claims } = await this.answersFor(run);
    const limits = this.started.duty && this.parent.run.limits;
    return { entries: [...entries, { type: "run.resumed", owner: this.engine.owner, limits }], claims };
  }
}
