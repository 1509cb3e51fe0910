import { hasCitations } from "../../core/agent.js";
import type { ChildAdvanced, ChildFinished, ChildStarted } from "../../core/children/entries.js";
import { CHILD_RESULT, type Child, failsTree, findChild } from "../../core/children/state.js";
import type { EntryBody, RunStarted } from "../../core/entries.js";
import { imagesOf } from "../../core/images.js";
import type { Input, Message } from "../../core/messages.js";
import type { Program } from "../../core/program.js";
import { RunFailure } from "../../core/run-failure.js";
import { droppedCalls, isUnfinished, openRequests, type RunState } from "../../core/state.js";
import { openWaits } from "../../core/waits.js";
import type { Write } from "../../core/write.js";
import { relayWrite } from "../../tools/requests.js";
import { cancelChildren, cancelRun } from "../cancel.js";
import { type RunControl, unknownAgent } from "../engine.js";
import type { RunExecution } from "../execution/execution.js";
import { Journal } from "../journal.js";
import type { Runner } from "./supervisor.js";

/** What the local and the remote runner share: all that the child does is reported in the parent's journal. */
export abstract class ChildRunner implements Runner {
  readonly parent: RunExecution;
  protected readonly engine: RunControl;
  protected readonly started: ChildStarted;
  protected readonly journal: Journal;
  /** A wake-up that comes while this runner works may come too late for it, and gets another. */
  readonly #wakes: number;

  constructor(engine: RunControl, parent: RunExecution, { started, wakes }: Child) {
    this.engine = engine;
    this.parent = parent;
    this.started = started;
    this.#wakes = wakes;
    this.journal = new Journal(engine, { tenant: parent.context.info.tenant, sessionId: started.childSessionId });
  }

  abstract get hasUnsettledCall(): boolean;
  abstract passAnswers(): void;
  abstract stop(): void;

  /** Resolves when the child has stopped, or the parent. */
  protected abstract advance(): Promise<void>;

  /** Gives back what was reserved for the child. By now the parent has heard all that it spent. */
  protected abstract releaseTokens(): void;

  async run(): Promise<void> {
    try {
      await this.#advanceAndReport();
    } finally {
      this.releaseTokens();
    }
  }

  async #advanceAndReport(): Promise<void> {
    const { engine, journal, parent } = this;
    const { childRunId, agent } = this.started;
    if (!engine.programs.has(agent)) {
      throw new RunFailure("tool_missing", unknownAgent(agent, engine, " Restore it and resume the run.").message);
    }
    try {
      await this.advance();
    } finally {
      // Whoever cancelled may have looked for this child before it was there.
      if (parent.result?.status === "cancelled") await cancelRun(engine, journal.session, childRunId);
    }
    if (parent.result?.status === "cancelled") return;
    const { reason, error } = this.childRun?.finished ?? {};
    if (this.hasEnded) await cancelChildren(engine, journal.session.tenant, this.childRun as RunState);
    await parent.context.commit(() => this.reportWrite(true));
    if (reason && error && failsTree(reason)) throw new RunFailure(reason, error.message, error.code);
  }

  /** As the parent knows it. */
  protected get child(): Child {
    return findChild(this.parent.context.run, this.started.childRunId) as Child;
  }

  /** Absent until the child's first entry is stored. */
  protected get childRun(): RunState | undefined {
    const { run } = this.journal.state;
    return run?.id === this.started.childRunId ? run : undefined;
  }

  protected get hasEnded(): boolean {
    const run = this.childRun;
    return !!run && !isUnfinished(run.status) && !failsTree(run.finished?.reason);
  }

  protected answersFor(run: RunState): Promise<Write> {
    return relayWrite(this.engine.store, run, this.child.answers);
  }

  protected firstEntry(): RunStarted {
    const { agent, input: text, duty, terms: { limits, ...terms } = {} } = this.started;
    const { info, run, state } = this.parent.context;
    // A goal's images belong to it, so each member that is told the goal gets them.
    const images = duty && this.journal.seq === 0 ? imagesOf(state.messages[run.inputAt] as Message) : [];
    const input: Input = images.length > 0 ? [...images, { type: "text", text }] : text;
    const { definition } = this.engine.programs.get(agent) as Program;
    return {
      type: "run.started",
      agent,
      input,
      identity: run.identity,
      context: run.context,
      traceparent: run.traceparent,
      owner: this.engine.firstOwner,
      limits,
      parent: {
        ...terms,
        duty,
        runId: run.id,
        root: info.root ?? { runId: run.id, sessionId: info.sessionId },
        readOnly: terms.readOnly || run.parent?.readOnly,
        inherits: [...(run.parent?.inherits ?? []), ...(terms.inherits ?? [])],
        ...(droppedCalls(run).length > 0 && { dropped: droppedCalls(run) }),
      },
      ...(hasCitations(definition) && { citations: true }),
      ...(definition.memory && { memories: [] }),
    };
  }

  /** The parent hears of the child's end only in the last report, when nothing of the child is under way any more. */
  protected reportWrite(isLast: boolean): Write | undefined {
    const { childRunId, childSessionId } = this.started;
    const run = this.childRun;
    const child = findChild(this.parent.context.run, childRunId);
    if (!run || !child || (!isLast && child.upTo >= this.journal.seq)) return undefined;
    const waits = openWaits(run);
    const advanced: ChildAdvanced = {
      type: "child.advanced",
      childRunId,
      childSessionId,
      after: Math.max(child.upTo, run.firstSeq - 1),
      upTo: this.journal.seq,
      isWaiting: run.status === "waiting" && !run.paused,
      usage: run.usage,
      requests: openRequests(run),
      ...(waits.length > 0 && { waits }),
      conflicts: run.conflicts,
      voided: run.voided,
      degraded: run.degraded,
      wakes: this.#wakes,
    };
    const entries: EntryBody[] = [advanced];
    if (isLast && run.finished && this.hasEnded) {
      const { status, text, output, files, reason, error } = run.finished;
      const value = this.journal.state.memory.get(CHILD_RESULT)?.value;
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
