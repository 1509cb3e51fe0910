import { setMaxListeners } from "node:events";
import type { Entry, EntryBody, ModelReplied, ToolStarted } from "../../core/entries.js";
import { hasCode, messageOf } from "../../core/errors.js";
import { Halt, Pause } from "../../core/halt.js";
import type { RunInfo } from "../../core/identity.js";
import { resultOf, runInfoOf } from "../../core/projection.js";
import type { RunResult } from "../../core/result.js";
import type { RunState, SessionState } from "../../core/state.js";
import type { Store } from "../../core/store.js";
import type { Usage } from "../../core/usage.js";
import type { Decide } from "../../core/write.js";
import { isUnsettled } from "../../tools/execution.js";
import type { CallHost, CallSettings, LateResult } from "../../tools/host.js";
import { OwnedScope } from "../../tools/run-scope.js";
import type { PreparedAgent } from "../../agent/prepare.js";
import type { ChildSupervisor } from "../children/supervisor.js";
import { detached } from "../detach.js";
import type { Journal } from "../journal.js";
import { announceExecution } from "../tracing.js";
import { Feed, type EventDispatcher } from "../events/feed.js";
import { Budget, type Reservation } from "./budget.js";
import { Timeouts } from "./timeouts.js";
import { failedEntry, NOTHING_UNFINISHED, RunFailure, type Unfinished } from "../../core/run-failure.js";
import { limitsOf, type RunLimits } from "../../core/limits.js";
import { loop } from "../../agent/loop.js";
import type { Meter } from "../../agent/model/meter.js";
import { Prompter } from "../../agent/prompt.js";

/** What a drive needs from its runtime. */
export interface ExecutionHost {
  readonly store: Store;
  readonly owner: string;
  readonly events: EventDispatcher;
  readonly isClosing: boolean;
  reportLate(run: RunInfo, started: ToolStarted, late: LateResult): void;
  broodFor(parent: RunExecution): ChildSupervisor;
  /** For a child whose parent is driven elsewhere. Throws `Halt` unless its ancestors still run. */
  checkAncestors(child: RunExecution): Promise<void>;
  onExecutionEnded(execution: RunExecution): void;
}

/** A child's line to the drive of its parent. */
export interface ParentLink {
  readonly parent: RunExecution;
  /** Resolves once every ancestor's journal covers what the child has stored. */
  report(): Promise<void>;
}

/** One stretch of owning a run: from the entry that takes it to the one that finishes, parks or loses it. */
export class RunExecution implements CallHost {
  readonly agent: PreparedAgent;
  readonly journal: Journal;
  readonly state: SessionState;
  readonly run: RunState;
  readonly info: RunInfo;
  readonly limits: RunLimits;
  readonly budget: Budget;
  readonly parentLink: ParentLink | undefined;
  readonly calls: CallSettings;
  readonly store: Store;
  readonly signal: AbortSignal;
  readonly feed: Feed;
  readonly prompter: Prompter;
  readonly ended: Promise<void>;
  /** Set while the model is being called. */
  meter: Meter | undefined;
  /** For a child's step, until the budget's run has heard what the step cost. */
  reservation: Reservation | undefined;
  /** The store has been down during this drive, so its lease may have run out. */
  sawOutage = false;
  /** How the run stood when this drive ended. Absent if another runtime took it over. */
  result: RunResult | undefined;
  /** Why that result could not be stored. */
  storeError: unknown;
  /** Others need its worker, so it goes back into the queue before its next step. */
  mustYield = false;
  /** Told when it has handed a child to the workers. */
  onDelegated: (() => void) | undefined;
  readonly #host: ExecutionHost;
  readonly #controller = new AbortController();
  #flush: NodeJS.Immediate | undefined;
  #markEnded: (() => void) | undefined;
  #isStopping = false;
  #timeouts: Timeouts | undefined;
  #supervisor: ChildSupervisor | undefined;
  #scope: OwnedScope | undefined;

  constructor(host: ExecutionHost, agent: PreparedAgent, journal: Journal, parentLink?: ParentLink) {
    this.#host = host;
    this.agent = agent;
    this.journal = journal;
    this.state = journal.state;
    this.run = journal.state.run as RunState;
    this.info = runInfoOf(this.run, journal.session.sessionId);
    this.parentLink = parentLink;
    const limits = limitsOf(this.run.limits, agent.definition.limits);
    this.limits = this.run.parent ? { ...limits, tokenBudget: Number.POSITIVE_INFINITY } : limits;
    this.budget = parentLink?.parent.budget ?? new Budget(this.run, limits.tokenBudget);
    this.calls = agent.calls;
    this.store = host.store;
    this.signal = this.#controller.signal;
    setMaxListeners(0, this.signal);
    this.feed = new Feed(host.events, this.info, journal.seq);
    if (parentLink) this.feed.joinTo(parentLink.parent.feed, this.run.parent?.speaks === true);
    this.prompter = new Prompter(agent, this.state);
    this.ended = new Promise((resolve) => {
      this.#markEnded = resolve;
    });
    if (limits.stepTimeoutMs || this.run.parent?.timeoutMs) this.#timeouts = detached(() => new Timeouts(this));
    // V8 puts an arrow that is assigned to a property in the old heap, where it would hold the run until a full GC.
    journal.observer = this.#observe.bind(this);
    this.info = announceExecution(host.events, this.info, this);
    // A turn of the event loop later, so that whoever started the run can watch it from its first delta.
    detached(() => setImmediate(() => loop(this).catch((error) => this.stop(error))));
  }

  get isActive(): boolean {
    return !this.#isStopping && this.#markEnded !== undefined;
  }

  get unfinished(): Unfinished {
    return this.meter?.unfinished() ?? NOTHING_UNFINISHED;
  }

  /** Ends the metering of a reply, and gives what was spent on attempts at it that broke off. */
  takeWasted(): Usage | undefined {
    const wasted = this.meter?.wasted;
    this.meter = undefined;
    return wasted?.input ? wasted : undefined;
  }

  get scope(): OwnedScope {
    this.#scope ??= new OwnedScope(this.state, this.signal);
    return this.#scope;
  }

  get supervisor(): ChildSupervisor {
    this.#supervisor ??= this.#host.broodFor(this);
    return this.#supervisor;
  }

  /** A call whose outcome would have to be settled is under way, in this run or below it. */
  get hasUnsettledCall(): boolean {
    return this.run.turn?.calls.some(isUnsettled) || (this.#supervisor?.hasUnsettledCall ?? false);
  }

  commit(decide: Decide): Promise<void> {
    // This write takes the staged reply along.
    clearImmediate(this.#flush);
    return this.journal.commit(this.run.id, (state) => {
      if (!this.isActive) throw new Halt();
      return decide(state);
    });
  }

  stage(reply: ModelReplied): void {
    if (!this.isActive) throw new Halt();
    this.journal.stage(this.run.id, reply);
    this.#flush = setImmediate(() => this.journal.flushStaged());
  }

  checkMayStart(): void {
    this.parentLink?.parent.checkMayStart();
    this.#timeouts?.stopIfOverdue();
    if (!this.isActive || this.#host.isClosing) throw new Halt();
  }

  /** Before each step a child makes sure that its ancestors still run, and learns what they have spent. */
  checkIn(): Promise<void> {
    return this.parentLink ? this.parentLink.report() : this.#host.checkAncestors(this);
  }

  untilChildren(condition: () => boolean): Promise<void> {
    return this.supervisor.until(condition);
  }

  reportLate(started: ToolStarted, late: LateResult): void {
    this.#host.reportLate(this.info, started, this.sawOutage ? { ...late, afterOutage: true } : late);
  }

  /** The wait for tokens is no part of the step. */
  async reserve(tokens: number): Promise<void> {
    this.#timeouts?.stopStep();
    this.reservation = await this.budget.reserve(tokens, this.signal);
    if (!this.isActive) this.reservation.release();
    this.restartStepClock();
  }

  restartStepClock(): void {
    if (this.isActive) this.#timeouts?.restartStep();
  }

  /** Aborts what is under way, waiting for none of it. A `Halt` frees the run for another runtime; anything else fails it. */
  stop(cause: unknown): void {
    if (!this.isActive) return;
    this.#isStopping = true;
    const { unfinished } = this;
    const failure = cause instanceof Halt ? undefined : asFailure(cause);
    this.#abort();
    const workedMs = this.#timeouts?.workedMs;
    const halted: EntryBody =
      cause instanceof Pause
        ? { type: "run.waiting", paused: true, needs: cause.needs, workedMs }
        : { type: "run.released", workedMs };
    const decide: Decide = () =>
      this.#markEnded && { entries: [failure ? failedEntry(this.run, failure, unfinished) : halted] };
    // After a failure of the store, even in a child, the run stays an orphan, so that `recover` picks it up.
    const written = hasCode(cause, "store_error") ? Promise.reject(cause) : this.journal.commit(this.run.id, decide);
    written.catch((error) => {
      const message = `${messageOf(error)} Nothing more was started. Resume the run when the store works again.`;
      const unstored = failedEntry(this.run, new RunFailure("store_error", message), unfinished);
      this.storeError = error;
      this.#end({ ...this.run, status: "failed", finished: unstored });
    });
  }

  #observe(entry: Entry): void {
    this.feed.entry(entry);
    if (this.reservation && entry.type === "model.replied") this.#releaseOnceReported(this.reservation);
    const { run } = this.journal.state;
    // A write is folded whole before its entries are observed, and the drive ends with the last of them.
    if (entry.seq < this.journal.seq) return;
    if (run?.id !== this.run.id || run.owner !== this.#host.owner) {
      this.#end(run?.id === this.run.id && run.owner === undefined ? run : undefined);
      return;
    }
    if (this.#supervisor || run.children.length > 0) this.supervisor.schedule();
    // If this fails, so does the child's next check-in, which is awaited.
    this.parentLink?.report().catch(() => {});
  }

  #releaseOnceReported({ release }: Reservation): void {
    this.reservation = undefined;
    if (this.parentLink) this.parentLink.report().then(release, release);
    else release();
  }

  #end(run: RunState | undefined): void {
    const markEnded = this.#markEnded;
    if (!markEnded) return;
    this.#markEnded = undefined;
    this.journal.observer = undefined;
    this.result = run && resultOf(run, this.info.sessionId);
    // A run that ends by itself has nothing under way, and an abort costs a stack trace.
    if (run?.status !== "completed") this.#abort();
    this.#timeouts?.clear();
    this.#host.onExecutionEnded(this);
    this.feed.close();
    if (this.#scope) this.#scope.close().then(markEnded);
    else markEnded();
  }

  #abort(): void {
    detached(() => this.#controller.abort(new Halt()));
  }
}

function asFailure(cause: unknown): RunFailure {
  return cause instanceof RunFailure ? cause : new RunFailure("internal_error", messageOf(cause));
}
