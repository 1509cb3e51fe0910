import type { EntryBody, RunStarted } from "../../core/entries.js";
import { type Child, failsTree, findChild, HAND_IN } from "../../core/family/children.js";
import type { ChildAdvanced, ChildFinished, ChildStarted } from "../../core/family/entries.js";
import { Halt } from "../../core/halt.js";
import { imagesOf } from "../../core/images.js";
import type { Input, Message } from "../../core/messages.js";
import { isUnfinished, openRequests, type RunState } from "../../core/state.js";
import type { Write } from "../../core/write.js";
import { relayWrite } from "../../tools/requests.js";
import { type ReadyAgent, unknownAgent } from "../agents.js";
import { cancelChildren, cancelRun } from "../cancel.js";
import type { Drive, Uplink } from "../drive/drive.js";
import { RunFailure } from "../drive/failure.js";
import type { Engine } from "../engine.js";
import { Journal } from "../journal.js";

/** Takes one child as far as it can go: to its end or to a wait. All that it does is reported in the parent's journal. */
export class Stretch implements Uplink {
  readonly parent: Drive;
  drive: Drive | undefined;
  readonly #engine: Engine;
  readonly #started: ChildStarted;
  readonly #journal: Journal;
  /** A wake-up that comes during this stretch may come too late for it, and gets another. */
  readonly #wakes: number;

  constructor(engine: Engine, parent: Drive, { started, wakes }: Child) {
    this.#engine = engine;
    this.parent = parent;
    this.#started = started;
    this.#wakes = wakes;
    this.#journal = new Journal(engine, { tenant: parent.info.tenant, sessionId: started.childSessionId });
  }

  /** Rejects with whatever must fail the parent too. */
  async run(): Promise<void> {
    const engine = this.#engine;
    const journal = this.#journal;
    const { childRunId, agent } = this.#started;
    if (!engine.agents.has(agent)) {
      throw new RunFailure(
        "tool_missing",
        unknownAgent(agent, engine.agents, " Restore it and resume the run.").message,
      );
    }
    // The parent's last drive in this process may still be letting go of the child.
    await engine.keeper.get(childRunId)?.ended;
    await journal.sync();
    await journal.commit(childRunId, () => this.#opening());
    this.drive = engine.driveIfOwned(journal, childRunId, this);
    if (!this.parent.isDriving) this.drive?.stop(new Halt());
    await this.drive?.ended;
    // Whoever cancelled may have looked for this child before it was there.
    if (this.parent.result?.status === "cancelled") return cancelRun(engine, journal.session, childRunId);
    if (this.drive?.storeError) throw this.drive.storeError;
    const result = this.drive?.result;
    const failure = result?.status === "failed" && failsTree(result.reason) ? result : undefined;
    if (this.#hasEnded()) await cancelChildren(engine, journal.session.tenant, this.#run as RunState);
    await this.parent.commit(() => this.#report(true));
    if (failure) throw new RunFailure(failure.reason, failure.error.message, failure.error.code);
  }

  async report(): Promise<void> {
    await this.parent.commit(() => this.#report(false));
    await this.parent.uplink?.report();
  }

  /** For answers that come while the child is under way. If it parks first, the next stretch brings them. */
  passAnswers(): void {
    const { drive } = this;
    if (drive && this.#child.answers.length > 0) drive.commit(() => this.#answers(drive.run)).catch(() => {});
  }

  get #child(): Child {
    return findChild(this.parent.run, this.#started.childRunId) as Child;
  }

  /** Absent until the child's first entry is stored. */
  get #run(): RunState | undefined {
    const { run } = this.#journal.state;
    return run?.id === this.#started.childRunId ? run : undefined;
  }

  #hasEnded(): boolean {
    const run = this.#run;
    return !!run && !isUnfinished(run.status) && !failsTree(run.finished?.reason);
  }

  /** The parent's lease covers the child, so the child is taken from whoever has it. */
  async #opening(): Promise<Write | undefined> {
    if (this.#hasEnded()) return undefined;
    // After the child's journal was read: if a new owner of the parent takes the child first, this write conflicts.
    await this.parent.journal.sync();
    this.parent.checkMayStart();
    const run = this.#run;
    if (!run) return { entries: [this.#firstEntry()] };
    const { entries, claims } = await this.#answers(run);
    const limits = this.#started.duty && this.parent.run.limits;
    return { entries: [...entries, { type: "run.resumed", owner: this.#engine.owner, limits }], claims };
  }

  #answers(run: RunState): Promise<Write> {
    return relayWrite(this.#engine.store, run, this.#child.answers);
  }

  #firstEntry(): RunStarted {
    const { agent, input: text, duty, terms: { limits, ...terms } = {} } = this.#started;
    const { info, run, state } = this.parent;
    // A goal's images belong to it, so each member that is told the goal gets them.
    const images = duty && this.#journal.seq === 0 ? imagesOf(state.messages[run.inputAt] as Message) : [];
    const input: Input = images.length > 0 ? [...images, { type: "text", text }] : text;
    const { citations, memory } = (this.#engine.agents.get(agent) as ReadyAgent).definition;
    return {
      type: "run.started",
      agent,
      input,
      identity: run.identity,
      context: run.context,
      traceparent: run.traceparent,
      owner: this.#engine.owner,
      limits,
      parent: {
        ...terms,
        duty,
        runId: run.id,
        root: info.root ?? { runId: run.id, sessionId: info.sessionId },
        readOnly: terms.readOnly || run.parent?.readOnly,
        inherits: [...(run.parent?.inherits ?? []), ...(terms.inherits ?? [])],
      },
      ...(citations && { citations }),
      ...(memory && { memories: [] }),
    };
  }

  /** The parent hears of the child's end only in the last report, when nothing of the child is under way any more. */
  #report(isLast: boolean): Write | undefined {
    const { childRunId, childSessionId } = this.#started;
    const run = this.#run;
    const child = findChild(this.parent.run, childRunId);
    if (!run || !child || (!isLast && child.upTo >= this.#journal.seq)) return undefined;
    const advanced: ChildAdvanced = {
      type: "child.advanced",
      childRunId,
      childSessionId,
      after: Math.max(child.upTo, run.firstSeq - 1),
      upTo: this.#journal.seq,
      isWaiting: run.status === "waiting",
      usage: run.usage,
      requests: openRequests(run),
      conflicts: run.conflicts,
      degraded: run.degraded,
      wakes: this.#wakes,
    };
    const entries: EntryBody[] = [advanced];
    if (isLast && run.finished && this.#hasEnded()) {
      const { status, text, output, files, reason, error } = run.finished;
      const value = this.#journal.state.memory.get(HAND_IN)?.value;
      entries.push({
        type: "child.finished",
        childRunId,
        status,
        text,
        output,
        files,
        reason,
        error,
        value,
      } satisfies ChildFinished);
    }
    return { entries };
  }
}
