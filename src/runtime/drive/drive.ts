import { setMaxListeners } from "node:events";
import type { Entry, ModelReplied, ToolStarted } from "../../core/entries.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { Halt } from "../../core/halt.js";
import type { RunInfo } from "../../core/identity.js";
import { resultOf, runInfoOf } from "../../core/projection.js";
import type { RunResult } from "../../core/result.js";
import { timerMs } from "../../core/settings.js";
import type { RunState, SessionState } from "../../core/state.js";
import type { Store } from "../../core/store.js";
import type { Decide } from "../../core/write.js";
import type { CallHost, CallSettings, LateResult } from "../../tools/host.js";
import type { ReadyAgent } from "../agents.js";
import { detached } from "../detach.js";
import type { Journal } from "../journal.js";
import { announceDrive } from "../tracing.js";
import { Feed, type Outlet } from "../watch/feed.js";
import { failedEntry, NOTHING_UNFINISHED, RunFailure, type Unfinished } from "./failure.js";
import { limitsOf, type RunLimits } from "./limits.js";
import { loop } from "./loop.js";
import type { Meter } from "./model-call.js";
import { Prompter } from "./prompt.js";

/** What a drive needs from its runtime. */
export interface DriveHost {
  readonly store: Store;
  readonly owner: string;
  readonly outlet: Outlet;
  readonly isClosing: boolean;
  reportLate(run: RunInfo, started: ToolStarted, late: LateResult): void;
  onDriveEnded(drive: Drive): void;
}

/** One stretch of owning a run: from the entry that takes it to the one that finishes, parks or loses it. */
export class Drive implements CallHost {
  readonly agent: ReadyAgent;
  readonly journal: Journal;
  readonly state: SessionState;
  readonly run: RunState;
  readonly info: RunInfo;
  readonly limits: RunLimits;
  readonly calls: CallSettings;
  readonly store: Store;
  readonly signal: AbortSignal;
  readonly feed: Feed;
  readonly prompter: Prompter;
  readonly ended: Promise<void>;
  /** Set while the model is being called. */
  meter: Meter | undefined;
  /** How the run stood when this drive ended. Absent if another runtime took it over. */
  result: RunResult | undefined;
  readonly #host: DriveHost;
  readonly #controller = new AbortController();
  #markEnded: (() => void) | undefined;
  #isStopping = false;
  #stepClock: NodeJS.Timeout | undefined;

  constructor(host: DriveHost, agent: ReadyAgent, journal: Journal) {
    this.#host = host;
    this.agent = agent;
    this.journal = journal;
    this.state = journal.state;
    this.run = journal.state.run as RunState;
    this.info = runInfoOf(this.run, journal.session.sessionId);
    this.limits = limitsOf(this.run.limits, agent.definition.limits);
    this.calls = agent.calls;
    this.store = host.store;
    this.signal = this.#controller.signal;
    setMaxListeners(0, this.signal);
    this.feed = new Feed(host.outlet, this.info, journal.seq);
    this.prompter = new Prompter(agent, this.state);
    this.ended = new Promise((resolve) => {
      this.#markEnded = resolve;
    });
    journal.observer = (entry) => this.#observe(entry);
    this.info = announceDrive(host.outlet, this.info, this);
    // A turn of the event loop later, so that whoever started the run can watch it from its first delta.
    detached(() => setImmediate(() => loop(this).catch((error) => this.stop(error))));
  }

  get isDriving(): boolean {
    return !this.#isStopping && this.#markEnded !== undefined;
  }

  get unfinished(): Unfinished {
    return this.meter?.unfinished() ?? NOTHING_UNFINISHED;
  }

  commit(decide: Decide): Promise<void> {
    return this.journal.commit(this.run.id, (state) => {
      if (!this.isDriving) throw new Halt();
      return decide(state);
    });
  }

  stage(reply: ModelReplied): void {
    if (!this.isDriving) throw new Halt();
    this.journal.stage(this.run.id, reply);
    setImmediate(() => this.journal.flushStaged());
  }

  checkMayStart(): void {
    if (!this.isDriving || this.#host.isClosing) throw new Halt();
  }

  reportLate(started: ToolStarted, late: LateResult): void {
    this.#host.reportLate(this.info, started, late);
  }

  restartStepClock(): void {
    const { stepTimeoutMs } = this.limits;
    if (stepTimeoutMs === undefined || !this.isDriving) return;
    const message = `A step took over ${stepTimeoutMs} ms. Resume the run with a higher stepTimeoutMs.`;
    clearTimeout(this.#stepClock);
    this.#stepClock = setTimeout(() => this.stop(new RunFailure("step_timeout", message)), timerMs(stepTimeoutMs));
  }

  /** Aborts what is under way, waiting for none of it. A `Halt` frees the run for another runtime; anything else fails it. */
  stop(cause: unknown): void {
    if (!this.isDriving) return;
    this.#isStopping = true;
    const { unfinished } = this;
    const failure = cause instanceof Halt ? undefined : asFailure(cause);
    this.#abort();
    const decide: Decide = () =>
      this.#markEnded && { entries: [failure ? failedEntry(this.run, failure, unfinished) : { type: "run.released" }] };
    this.journal.commit(this.run.id, decide).catch((error) => {
      const message = `${messageOf(error)} Nothing more was started. Resume the run when the store works again.`;
      const unstored = failedEntry(this.run, new RunFailure("store_error", message), unfinished);
      this.#end({ ...this.run, status: "failed", finished: unstored });
    });
  }

  #observe(entry: Entry): void {
    this.feed.entry(entry);
    const { run } = this.journal.state;
    // A write is folded whole before its entries are observed, and the drive ends with the last of them.
    if (entry.seq < this.journal.seq || (run?.id === this.run.id && run.owner === this.#host.owner)) return;
    this.#end(run?.id === this.run.id && run.owner === undefined ? run : undefined);
  }

  #end(run: RunState | undefined): void {
    const markEnded = this.#markEnded;
    if (!markEnded) return;
    this.#markEnded = undefined;
    this.journal.observer = undefined;
    this.result = run && resultOf(run, this.info.sessionId);
    // A run that ends by itself has nothing under way, and an abort costs a stack trace.
    if (run?.status !== "completed") this.#abort();
    clearTimeout(this.#stepClock);
    this.#host.onDriveEnded(this);
    this.feed.close();
    markEnded();
  }

  #abort(): void {
    detached(() => this.#controller.abort(new Halt()));
  }
}

function asFailure(cause: unknown): RunFailure {
  if (cause instanceof RunFailure) return cause;
  const isStore = cause instanceof TSManusError && cause.code === "store_error";
  return new RunFailure(isStore ? "store_error" : "internal_error", messageOf(cause));
}
