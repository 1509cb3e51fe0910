import { setMaxListeners } from "node:events";
import type { Child } from "../../core/children/state.js";
import type { Entry, EntryBody, ModelReplied, ToolStarted } from "../../core/entries.js";
import { hasCode, messageOf } from "../../core/errors.js";
import { Halt, Pause } from "../../core/halt.js";
import type { RunInfo } from "../../core/identity.js";
import { limitsOf } from "../../core/limits.js";
import type { Model } from "../../core/model.js";
import type { LateResult, Program, RunContext } from "../../core/program.js";
import { resultOf, runInfoOf } from "../../core/projection.js";
import type { RunResult } from "../../core/result.js";
import { asFailure, failedEntry, overBudget, type PartialWork, RunFailure } from "../../core/run-failure.js";
import type { RunState } from "../../core/state.js";
import type { StepStarted } from "../../core/steps.js";
import type { Usage } from "../../core/usage.js";
import type { Decide, StagedClaim } from "../../core/write.js";
import { isUnsettled } from "../../tools/execution.js";
import { OwnedScope } from "../../tools/run-scope.js";
import { ChildSupervisor, type Runner, type SupervisorHost } from "../children/supervisor.js";
import { detached } from "../detach.js";
import type { EventDispatcher } from "../events/dispatcher.js";
import { Feed } from "../events/feed.js";
import type { Journal } from "../journal.js";
import type { SpendingCheck, SpendingGuard } from "../spending/guard.js";
import type { CalledModel } from "../spending/rows.js";
import { announceExecution } from "../tracing.js";
import { advanceWhile, checkCrashes } from "./advance.js";
import { Budget, type Reservation, tokensOf } from "./budget.js";
import { Timeouts } from "./timeouts.js";

/** What an execution needs from its runtime. */
export interface ExecutionHost extends SupervisorHost, Pick<RunContext, "store" | "clock" | "schedules"> {
  readonly owner: string;
  readonly events: EventDispatcher;
  /** Absent where the host has set no budgets. */
  readonly spending: SpendingGuard | undefined;
  reportLate(run: RunInfo, started: ToolStarted, late: LateResult): void;
  /** For a reply that no entry will hold, as when another process has cancelled the run. */
  countUnstored(run: RunState, usage: Usage, model: CalledModel | undefined): void;
  runnerOf(parent: RunExecution, child: Child): Runner;
  /** For a child whose parent executes elsewhere. Throws `Halt` unless its ancestors still run. */
  checkAncestors(child: RunExecution): Promise<void>;
  onExecutionEnded(execution: RunExecution): void;
}

/** Links a child to its parent, where both execute in this process. */
export interface ParentLink {
  readonly parent: RunExecution;
  /** Resolves once every ancestor's journal covers what the child has stored. */
  report(): Promise<void>;
}

/** One period of owning a run: from the entry that takes it to the one that finishes, parks or loses it. */
export class RunExecution {
  /** All that the run's program sees of this. */
  readonly context: RunContext;
  readonly journal: Journal;
  readonly budget: Budget;
  readonly parentLink: ParentLink | undefined;
  readonly feed: Feed;
  readonly ended: Promise<void>;
  /** Set while the program does work that has no effects. */
  readPartialWork: (() => PartialWork) | undefined;
  /** For a child's step, until the budget's run knows what the step cost. */
  reservation: Reservation | undefined;
  /** The store has been down during this execution, so its lease may have run out. */
  sawOutage = false;
  /** How the run stood when this execution ended. Absent if another runtime took it over. */
  result: RunResult | undefined;
  /** Why that result could not be stored. */
  storeError: unknown;
  /** Set to preempt the run: it goes back into the queue before its next step. */
  isPreempted = false;
  /** Called when the run has handed a child to the workers. */
  onDelegated: (() => void) | undefined;
  readonly #host: ExecutionHost;
  readonly #program: Program;
  readonly #controller = new AbortController();
  readonly #timeouts: Timeouts | undefined;
  #flush: NodeJS.Immediate | undefined;
  #markEnded: (() => void) | undefined;
  #isStopping = false;
  #isPartialWorkClaimed = false;
  #supervisor: ChildSupervisor | undefined;
  #listener: (() => void) | undefined;
  #scope: OwnedScope | undefined;
  #checkSpending: SpendingCheck | undefined;

  constructor(host: ExecutionHost, program: Program, journal: Journal, parentLink?: ParentLink) {
    this.#host = host;
    this.#program = program;
    this.journal = journal;
    this.parentLink = parentLink;
    this.ended = new Promise((resolve) => {
      this.#markEnded = resolve;
    });
    const { state } = journal;
    const run = state.run as RunState;
    const info = runInfoOf(run, journal.session.sessionId);
    const limits = limitsOf(run.limits, program.definition.limits);
    const { signal } = this.#controller;
    setMaxListeners(0, signal);
    this.budget = parentLink?.parent.budget ?? new Budget(run, limits.tokenBudget);
    this.feed = new Feed(host.events, info, journal.seq);
    if (parentLink) this.feed.joinTo(parentLink.parent.feed, run.parent?.speaks === true);
    // Bound methods, since V8 puts an arrow that is assigned to a property in the old heap, where it would hold the run until a full GC.
    this.context = {
      info: announceExecution(host.events, info, this),
      state,
      run,
      limits: run.parent ? { ...limits, tokenBudget: Number.POSITIVE_INFINITY } : limits,
      store: host.store,
      clock: host.clock,
      signal,
      schedules: host.schedules,
      output: this.feed,
      budget: this.budget,
      scope: this.#openScope.bind(this),
      children: this.#children.bind(this),
      commit: this.#commit.bind(this),
      stage: this.#stage.bind(this),
      onAppended: this.#setListener.bind(this),
      checkMayStart: this.#checkMayStart.bind(this),
      beginStep: this.#beginStep.bind(this),
      continueStep: this.#restartStepTimeout.bind(this),
      reserveTokens: this.#reserve.bind(this),
      admitModelCall: this.#admitModelCall.bind(this),
      setPartialWork: this.#setPartialWork.bind(this),
      fail: this.stop.bind(this),
      reportLate: this.#reportLate.bind(this),
    };
    if (limits.stepTimeoutMs || run.parent?.timeoutMs) this.#timeouts = detached(() => new Timeouts(this));
    journal.observer = this.#observe.bind(this);
  }

  /** The program begins a turn of the event loop later, so that whoever started the run can watch it from its first delta. */
  start(): void {
    detached(() => setImmediate(() => this.#execute().catch((error) => this.stop(error))));
  }

  get isActive(): boolean {
    return !this.#isStopping && this.#markEnded !== undefined;
  }

  /** A call whose outcome would have to be settled is under way, in this run or below it. */
  get hasUnsettledCall(): boolean {
    return this.context.run.turn?.calls.some(isUnsettled) || (this.#supervisor?.hasUnsettledCall ?? false);
  }

  /** A child makes sure that its ancestors still run, and learns what they have spent. */
  checkIn(): Promise<void> {
    return this.parentLink ? this.parentLink.report() : this.#host.checkAncestors(this);
  }

  /** For an ending that will count it. */
  claimPartialWork(): PartialWork | undefined {
    this.#isPartialWorkClaimed = true;
    return this.readPartialWork?.();
  }

  /** Aborts what is under way, waiting for none of it. A `Halt` frees the run for another runtime; anything else fails it. */
  stop(cause: unknown): void {
    if (!this.isActive) return;
    this.#isStopping = true;
    const { run } = this.context;
    const failure = cause instanceof Halt ? undefined : asFailure(cause);
    const partial = failure && this.claimPartialWork();
    this.#abort();
    const workedMs = this.#timeouts?.workedMs;
    const halted: EntryBody =
      cause instanceof Pause
        ? { type: "run.waiting", paused: true, needs: cause.needs, workedMs }
        : { type: "run.released", workedMs };
    const decide: Decide = () =>
      this.#markEnded && { entries: [failure ? failedEntry(run, failure, partial) : halted] };
    // After a failure of the store, even in a child, the run stays an orphan, so that recovery picks it up.
    const written = hasCode(cause, "store_error") ? Promise.reject(cause) : this.journal.commit(run.id, decide);
    written.catch((error) => {
      const message = `${messageOf(error)} Nothing more was started. Resume the run when the store works again.`;
      const unstored = failedEntry(run, new RunFailure("store_error", message), partial);
      this.storeError = error;
      this.#end({ ...run, status: "failed", finished: unstored });
    });
  }

  async #execute(): Promise<void> {
    const { context } = this;
    checkCrashes(context);
    if (context.run.parent && !this.parentLink) await this.checkIn();
    this.#superviseChildren();
    await advanceWhile(() => this.isActive, this.#program, context);
  }

  #openScope(): OwnedScope {
    this.#scope ??= new OwnedScope(this.context.state, this.context.signal);
    return this.#scope;
  }

  #children(): ChildSupervisor {
    if (!this.#supervisor) {
      this.#supervisor = new ChildSupervisor(this.#host, this, (child) => this.#host.runnerOf(this, child));
      this.#supervisor.schedule();
    }
    return this.#supervisor;
  }

  #superviseChildren(): void {
    if (this.#supervisor) this.#supervisor.schedule();
    else if (this.context.run.children.length > 0 && !this.#program.holdsChildren) this.#children();
  }

  #setListener(listener: () => void): void {
    this.#listener = listener;
  }

  #commit(decide: Decide): Promise<void> {
    // This write takes the staged reply along.
    clearImmediate(this.#flush);
    return this.journal.commit(this.context.run.id, (state) => {
      if (!this.isActive) throw new Halt();
      return decide(state);
    });
  }

  #stage(entry: ModelReplied | StepStarted, claim?: StagedClaim): void {
    if (entry.type === "model.replied") this.reservation?.resize(tokensOf(entry.usage));
    if (!this.isActive) throw new Halt();
    this.journal.stage(this.context.run.id, entry, claim);
    clearImmediate(this.#flush);
    this.#flush = setImmediate(() => this.journal.flushStaged());
  }

  #checkMayStart(): void {
    this.parentLink?.parent.context.checkMayStart();
    this.#timeouts?.stopIfOverdue();
    if (!this.isActive || this.#host.isClosing) throw new Halt();
  }

  async #beginStep(): Promise<void> {
    if (this.isPreempted) throw new Halt();
    if (this.context.run.parent) {
      await this.checkIn();
      if (this.budget.left <= 0) throw overBudget(this.budget.limit);
    }
    this.#restartStepTimeout();
  }

  #restartStepTimeout(): void {
    if (this.isActive) this.#timeouts?.restartStep();
  }

  /** The wait for tokens is no part of the step. */
  async #reserve(tokens: number): Promise<void> {
    this.#timeouts?.stopStep();
    this.reservation = await this.budget.reserve(tokens, this.context.signal);
    if (!this.isActive) this.reservation.release();
    this.#restartStepTimeout();
  }

  #admitModelCall(model: Model): Promise<void> | undefined {
    this.#checkSpending ??= this.#host.spending?.checkFor(this.context.info);
    if (this.#checkSpending) return this.#admitWithinBudgets(model, this.#checkSpending);
    this.journal.calledModel = model;
    return undefined;
  }

  /** It stops the run itself, so that no extension or fallback takes the refusal for a failure of the model. */
  async #admitWithinBudgets(model: Model, check: SpendingCheck): Promise<void> {
    try {
      await check(model);
    } catch (cause) {
      // A run that has its answer loses only its closing summary.
      const isAnswered = this.context.run.ending && cause instanceof RunFailure && cause.reason === "spending_limit";
      if (!isAnswered) this.stop(cause);
      throw cause;
    }
    this.context.signal.throwIfAborted();
    this.journal.calledModel = model;
  }

  #setPartialWork(read: (() => PartialWork) | undefined): void {
    this.readPartialWork = read;
  }

  #reportLate(started: ToolStarted, late: LateResult): void {
    this.#host.reportLate(this.context.info, started, this.sawOutage ? { ...late, afterOutage: true } : late);
  }

  #observe(entry: Entry): void {
    this.feed.entry(entry);
    if (this.reservation && entry.type === "model.replied") this.#releaseOnceReported(this.reservation);
    const { run } = this.journal.state;
    const { id } = this.context.run;
    // A write is folded whole before its entries are observed, and the execution ends with the last of them.
    if (entry.seq < this.journal.seq) return;
    if (run?.id !== id || run.owner !== this.#host.owner) {
      this.#end(run?.id === id && run.owner === undefined ? run : undefined);
      return;
    }
    this.#superviseChildren();
    this.#listener?.();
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
    const uncounted = this.#isPartialWorkClaimed ? undefined : this.readPartialWork?.().usage;
    if (uncounted?.input) this.#host.countUnstored(this.context.run, uncounted, this.journal.calledModel);
    this.result = run && resultOf(run, this.context.info.sessionId);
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
