import type { Agent, Limits } from "../core/agent.js";
import type { Clock } from "../core/clock.js";
import type { RunEvent } from "../core/events.js";
import type { Extension } from "../core/extension.js";
import type { Context, Identity } from "../core/identity.js";
import type { JsonObject } from "../core/json.js";
import type { InitialMemory } from "../core/memory.js";
import type { HistoryMessage, Input, Message } from "../core/messages.js";
import type { Notify, UndeliveredNotice } from "../core/notices.js";
import type { Policy } from "../core/policy.js";
import type { AgentDescription } from "../core/program.js";
import type { RedactionRule } from "../core/redaction.js";
import type { Answer, Decision, Request } from "../core/requests.js";
import type { RunResult, RunStatus, RunSummary } from "../core/result.js";
import type { Schedule, ScheduleOptions } from "../core/schedules.js";
import type { Budgets, UsageQuery, UsageReport } from "../core/spending.js";
import type { Store } from "../core/store.js";
import type { Services } from "../core/tool.js";
import type { Queue } from "./queue.js";
import type { WakeLimits } from "./wake-limit.js";

export type { AgentDescription };

export interface RuntimeOptions {
  readonly agents: readonly Agent[];
  /** Defaults to SQLite in `.tsmanus/tsmanus.db`. The runtime closes it. */
  readonly store?: Store;
  /** With a queue, runs are carried out by the runtimes on it that `work`. The runtime closes it. */
  readonly queue?: Queue;
  readonly policy?: Policy;
  /** What a tenant or a user may spend in a period. Give the same to every runtime on the store. */
  readonly budgets?: Budgets;
  /** The first is the outermost. */
  readonly extensions?: readonly Extension[];
  /** Given to tools as `ctx.services`. */
  readonly services?: Services;
  /** Applied to events and results. The journal, the model and open requests keep the exact text. */
  readonly redact?: readonly RedactionRule[];
  /** How long a silent owner keeps its runs. Defaults to 10 seconds. */
  readonly leaseMs?: number;
  /**
   * The source of time for expiry, timeouts, retries, rate limits, breakers and the scheduler. Leases and waits for the store
   * use real time. For tests, see `fakeClock` in "tsmanus/testing".
   */
  readonly clock?: Clock;
  /** `false` turns the scheduler off: this runtime then wakes, starts and takes over runs only when it is told to. */
  readonly recover?: boolean | WakeLimits;
  /** Told, at least once, of each request that opens and each run that finishes. Give it to every runtime on the store. */
  readonly notify?: Notify;
}

export interface SignalOptions {
  /** A second signal of this name with this key does nothing, for 7 days or for `keepMs` if that is longer. */
  readonly idempotencyKey?: string;
  /** How long it is kept if nobody waits for it. Defaults to 7 days. */
  readonly keepMs?: number;
}

export interface SignalReceipt {
  /** Its `idempotencyKey` had been used, so nothing was done. */
  readonly isRepeat: boolean;
  /** The runs that it woke or started. Empty if it is kept for later. */
  readonly runIds: readonly string[];
}

/** What `start` takes: messages or, for a workflow with a schema, that schema's input. */
export type StartInput<Given> = unknown extends Given ? Input | JsonObject : Given | string;

export interface StartOptions {
  /** Continues this session, or begins it. Defaults to a new one. */
  readonly sessionId?: string;
  /** A second start by the same user with this key gives the first one's run, whatever its context or limits. */
  readonly idempotencyKey?: string;
  /** Stored with the run, and given to its agent's functions, its tools and the policy. */
  readonly context?: Context & JsonObject;
  /**
   * An edit, or a second try: the conversation goes on from before this run of the session, and a run under way is
   * cancelled. The journal keeps all. The model is told what the turns that are left out have done.
   */
  readonly replaces?: string;
  /** @internal As in the run's summary. */
  readonly messageId?: string;
  /** @internal With `replaces`: the input is that run's exact one, followed by what its user added up to this `seq`. */
  readonly repeatsUpTo?: number;
  /** The conversation so far, for a new session. At most 10,000 messages. */
  readonly history?: readonly HistoryMessage[];
  readonly limits?: Limits;
  /** Facts for the agent's long-term memory. They are kept, and shown to the model in this run. */
  readonly memories?: readonly InitialMemory[];
  /** The caller's W3C `traceparent`, which the run continues. One that is not valid is ignored. */
  readonly traceparent?: string;
}

export interface SendOptions {
  readonly idempotencyKey?: string;
  /** @internal A chat client's id for the message. */
  readonly messageId?: string;
}

export interface RunHandle<Output = unknown> {
  readonly id: string;
  readonly sessionId: string;
  /** From the run's beginning, or from `after`, until the run is finished or waiting. `signal` only stops the watching. */
  events(options?: { after?: string; signal?: AbortSignal }): AsyncIterable<RunEvent>;
  /** Resolves when the run is finished or waiting; or, as `running`, if this runtime closes first. */
  result(options?: { signal?: AbortSignal }): Promise<RunResult<Output>>;
  /** Adds a message, which the model reads at its next step, and open requests show at once. One key counts once. */
  send(text: string, options?: SendOptions): Promise<void>;
  /** Ends the run at once, whichever process executes it. Does nothing to a finished run. */
  cancel(): Promise<void>;
}

export interface RunFilter {
  readonly sessionId?: string;
  readonly status?: RunStatus;
  /** Text, in any letter case, in the run's title, its id or its session's id. */
  readonly search?: string;
  /** The id of the last run of the previous page. That run may have been erased since. */
  readonly before?: string;
  /** Defaults to 50; at most 1,000. */
  readonly limit?: number;
}

/** `status` and `before` are of a session's latest run. */
export interface SessionFilter extends RunFilter {
  /** Text, in any letter case, in the session's name, messages or answers; or the whole id of it or of one of its runs. */
  readonly search?: string;
  /** Ends a search, which may have to read every journal that the caller can see. */
  readonly signal?: AbortSignal;
}

/** The `text` that a search has found in a turn, and a little of what stands around it. */
export interface SessionMatch {
  readonly runId: string;
  readonly before: string;
  readonly text: string;
  readonly after: string;
}

/** A session, as its latest run. */
export type ListedSession = RunSummary & {
  /** The one that it was given, or else the title of its first turn. */
  readonly name: string;
  readonly match?: SessionMatch;
};

/** Every condition given must hold. */
export interface RequestFilter {
  readonly kind?: Request["kind"];
  readonly tool?: string;
  readonly requester?: string;
  readonly sessionId?: string;
  /** Adds the requests that this identity sees and may not answer: those of its own runs or, for an admin, the tenant's. */
  readonly all?: boolean;
  /** The `cursor` of the last request of the previous page. That one may have been answered since. */
  readonly after?: string;
  /** Defaults to 1,000, which is also the most. */
  readonly limit?: number;
}

export type ListedRequest = Request & { readonly mayAnswer: boolean; readonly cursor: string };

export interface RequestStatus {
  /** `withdrawn`: its run no longer asks, as after a cancel or an edit. */
  readonly status: "open" | "answered" | "expired" | "withdrawn";
  /** Who answered and how, for those who may know. */
  readonly decision?: Decision;
}

/** Every condition given must hold. */
export interface DecisionFilter extends Pick<UsageQuery, "from" | "to" | "timeZone"> {
  readonly by?: string;
  readonly requester?: string;
  readonly tool?: string;
  /** Text, in any letter case, in the names, the input, the summary, the messages or the answer. */
  readonly search?: string;
  /** The `cursor` of the last decision of the previous page. */
  readonly before?: string;
  /** Defaults to 100; at most 1,000. */
  readonly limit?: number;
}

export type ListedDecision = Decision & { readonly cursor: string };

export interface Forked {
  readonly sessionId: string;
  /** The new session's one run, which stands for the run that was forked. */
  readonly runId: string;
}

/** One session, all of one user's, or a whole tenant's. Only unbound code may name a tenant other than its own. */
export type DataScope =
  | { readonly tenant?: string; readonly sessionId: string }
  | { readonly tenant?: string; readonly user: string }
  | { readonly tenant: string };

export interface Erased {
  readonly sessions: number;
  readonly memories: number;
  /** Agents that this runtime lacks. `prune` keeps the sessions that used them, since their files cannot be reached. */
  readonly missingAgents: readonly string[];
}

export interface SeenPrompt {
  /** For a step that format 1 has stored, it is the agent's present one. */
  readonly system: string;
  readonly messages: readonly Message[];
  readonly tools: readonly string[];
}

/** What one identity can do. Another tenant's ids, and ids that it may not see, are `not_found`. */
export interface RuntimeView {
  /** Resolves once the input is stored. */
  start<Output = unknown, Given = unknown>(
    agent: Agent<Output, Given> | string,
    input: StartInput<NoInfer<Given>>,
    options?: StartOptions,
  ): Promise<RunHandle<Output>>;
  run<Output = unknown, Given = unknown>(
    agent: Agent<Output, Given> | string,
    input: StartInput<NoInfer<Given>>,
    options?: StartOptions,
  ): Promise<RunResult<Output>>;
  /** Only watches. */
  open(runId: string): Promise<RunHandle>;
  /** Continues a session's latest run after a crash or a failure. On any other run it only opens. */
  resume(runId: string, options?: { limits?: Limits }): Promise<RunHandle>;
  /** Begins a new session with the conversation up to the end of this run, and with a copy of the session's files. */
  fork(runId: string): Promise<Forked>;
  /** Answers a request, and continues the run. If another answer came first, the error has its `decision`. */
  respond(runId: string, requestId: string, answer: Answer): Promise<RunHandle>;
  /** @internal */
  respond(runId: string, requestId: string, answer: Answer, messageId: string | undefined): Promise<RunHandle>;
  /** The run as it stands now. */
  get(runId: string): Promise<RunSummary>;
  /** Newest first. */
  runs(filter?: RunFilter): Promise<RunSummary[]>;
  /** The session whose latest run began last comes first. */
  sessions(filter?: SessionFilter): Promise<ListedSession[]>;
  /** At most 200 characters. An empty name gives the session its first turn's title again. */
  rename(sessionId: string, name: string): Promise<void>;
  /** What the model saw at a step, rebuilt from the journal and redacted. Middleware may have changed it further. */
  prompt(runId: string, step: number): Promise<SeenPrompt>;
  /** The agents that this identity can start, in the order given. */
  agents(): AgentDescription[];
  /** The open requests that this identity may answer, oldest first. */
  requests(filter?: RequestFilter): Promise<ListedRequest[]>;
  /** What has become of a request. */
  requestStatus(requestId: string): Promise<RequestStatus>;
  /** Who approved, denied or settled what, newest first: all that this identity asked for, answered or could have answered. */
  decisions(filter?: DecisionFilter): Promise<ListedDecision[]>;
  /** Gives `payload` to one call that waits for this name, or keeps it for one. Resolves once it is stored. For an admin. */
  signal(name: string, payload?: unknown, options?: SignalOptions): Promise<SignalReceipt>;
  /** Starts runs later, as this identity. */
  schedule(options: ScheduleOptions): Promise<Schedule>;
  /** This user's or, for an admin, the tenant's. The next that is due comes first. */
  schedules(): Promise<Schedule[]>;
  /** Resolves to false if there was none. An admin may name another `user`. */
  unschedule(id: string, options?: { user?: string }): Promise<boolean>;
  /** The tenant's notices that have not got through. For an admin. */
  notices(): Promise<UndeliveredNotice[]>;
  /** What this user or, for an admin, the tenant has spent. */
  usage(query?: UsageQuery): Promise<UsageReport>;
  /** Removes journals, files, schedules and memories for good. Refuses, erasing nothing, if a run is not finished or an agent is missing. */
  erase(scope: DataScope): Promise<Erased>;
  /** The exact journals and memories as JSON Lines: each string is one line, with its line end. */
  export(scope: DataScope): AsyncIterable<string>;
}

export interface Recovery {
  readonly resumed: readonly RunHandle[];
  /** Orphans that this runtime cannot take. They stay as they are. */
  readonly skipped: readonly { readonly runId: string; readonly reason: string }[];
}

export interface RecoverOptions {
  /**
   * For a host that limits how many runs go on at once. It is called for one run at a time, and a run for which it does
   * not call `resume` stays as it is. `resume` gives nothing if another runtime was first.
   */
  readonly admit?: (run: RunSummary, resume: () => Promise<RunHandle | undefined>) => Promise<unknown>;
}

/** @internal How a host takes part in the scheduler's sweeps. */
export interface RecoveryHooks extends RecoverOptions {
  readonly intervalMs: number;
  readonly onSkipped: (skipped: Recovery["skipped"]) => void;
  readonly onError: (error: unknown) => void;
  readonly onNoticeGivenUp?: (notice: UndeliveredNotice) => void;
}

/** Unbound, its methods are trusted host code, free to do anything in the tenant `default`. */
export interface Runtime extends RuntimeView {
  as(identity: Identity): RuntimeView;
  /**
   * Does at once what the scheduler would, in all tenants: it takes over orphans, wakes the runs that are due, starts
   * schedules, sends notices, and finishes erasures that were cut short.
   */
  recover(options?: RecoverOptions): Promise<Recovery>;
  /** @internal Has the scheduler sweep now, with these hooks. The result gives them up, and waits for a sweep that is under way. */
  superviseRecovery(hooks: RecoveryHooks): () => Promise<void>;
  /** Carries out the queue's runs, `concurrency` (50) at once, until `close`. Resolves once it has begun. */
  work(options?: { concurrency?: number }): Promise<void>;
  /** In all tenants, erases finished sessions that have been idle this long. Memories go only if they are given an age too. */
  prune(ages: { olderThanMs: number; memoriesOlderThanMs?: number }): Promise<Erased>;
  /** Starts nothing new, gives running tool calls `timeoutMs` (10 seconds) to finish, and frees the runs for others. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}
