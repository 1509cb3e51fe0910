import { modelsOf } from "../core/agent.js";
import type { ToolStarted } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { isShown } from "../core/events.js";
import type { Extension } from "../core/extension.js";
import { Halt } from "../core/halt.js";
import type { RunInfo } from "../core/identity.js";
import type { Policy } from "../core/policy.js";
import { runInfoOf } from "../core/projection.js";
import { timerMs } from "../core/settings.js";
import type { SessionState } from "../core/state.js";
import type { Append, SessionKey, Store, StoredRun } from "../core/store.js";
import type { LateResult } from "../tools/host.js";
import { prepareAgents, type PreparedAgent } from "../agent/prepare.js";
import type { RuntimeOptions } from "./api.js";
import { ChildSupervisor } from "./children/supervisor.js";
import { checkAncestors } from "./children/check-in.js";
import { detached } from "./detach.js";
import { RunExecution, type ExecutionHost, type ParentLink } from "./execution/execution.js";
import type { Fleet, FleetQueue } from "./fleet/fleet.js";
import { Journal, type JournalSettings } from "./journal.js";
import { LeaseManager } from "./leases.js";
import { recordLate } from "./late.js";
import { newOwner } from "./owner.js";
import { retryingStore } from "./retrying-store.js";
import { wakeBlocked } from "./takeover.js";
import { EventDispatcher } from "./events/feed.js";
import { Redactor } from "./events/redactor.js";

const DEFAULT_LEASE_MS = 10_000;

/** What the operations of one runtime share: the store, the agents, and the runs that it drives. */
export class Engine implements ExecutionHost, JournalSettings {
  readonly agents: ReadonlyMap<string, PreparedAgent>;
  readonly policy: Policy;
  readonly store: Store;
  readonly owner = newOwner();
  readonly leaseMs: number;
  readonly leases: LeaseManager;
  readonly events: EventDispatcher;
  readonly fleet: Fleet | undefined;
  readonly #extensions: readonly Extension[];
  readonly #locks = new Map<string, Promise<unknown>>();
  readonly #backgroundTasks = new Set<Promise<unknown>>();
  #closed: Promise<void> | undefined;

  constructor(options: RuntimeOptions, openStore: () => Store) {
    this.leaseMs = options.leaseMs ?? DEFAULT_LEASE_MS;
    let store: Store | undefined;
    // As late as can be, so that wrong settings leave no file behind.
    const open = (): Store => {
      store ??= retryingStore(options.store ?? openStore(), this.leaseMs, () => {
        for (const execution of this.leases.all()) execution.sawOutage = true;
      });
      return store;
    };
    this.agents = prepareAgents(options, open);
    this.policy = options.policy ?? {};
    this.#extensions = options.extensions ?? [];
    this.events = new EventDispatcher(new Redactor(options.redact), this.#extensions);
    this.store = open();
    this.leases = new LeaseManager(this.store, this.owner, this.leaseMs);
    this.fleet = (options.queue as FleetQueue | undefined)?.join(this);
  }

  /** The owner of a run that a caller starts or continues here: nobody, if a worker is to take it. */
  get firstOwner(): string | undefined {
    return this.fleet ? undefined : this.owner;
  }

  get isClosing(): boolean {
    return this.#closed !== undefined;
  }

  checkOpen(): void {
    if (this.isClosing)
      throw new TSManusError("runtime_closed", "This runtime is closed. Create another one on the store.");
  }

  async findRun(runId: string): Promise<StoredRun> {
    this.checkOpen();
    const record = typeof runId === "string" ? await this.store.getRun(runId) : undefined;
    if (!record) throw runNotFound(runId);
    return record;
  }

  /** The session as it stands now. A run that is driven here shares its drive's journal, and so its order of writes. */
  async openJournal(session: SessionKey, runId?: string): Promise<Journal> {
    const journal = (runId && this.leases.get(runId)?.journal) || new Journal(this, session);
    await journal.sync();
    return journal;
  }

  /** The journal tells runtimes apart, not callers within one. This keeps two of them from both taking a run. */
  async exclusively<Result>(runId: string, work: () => Promise<Result>): Promise<Result> {
    const turn = (this.#locks.get(runId) ?? Promise.resolve()).then(work, work);
    this.#locks.set(runId, turn);
    try {
      return await turn;
    } finally {
      if (this.#locks.get(runId) === turn) this.#locks.delete(runId);
    }
  }

  /** Begins to drive the journal's run, if its last write made this runtime the owner. */
  executeIfOwned(journal: Journal, runId: string, parentLink?: ParentLink): RunExecution | undefined {
    const { run } = journal.state;
    if (run?.id !== runId || run.owner !== this.owner || this.leases.get(runId)) return undefined;
    const execution = new RunExecution(this, this.agents.get(run.agent) as PreparedAgent, journal, parentLink);
    this.leases.add(execution);
    this.fleet?.broadcastFrom(execution);
    return execution;
  }

  broodFor(parent: RunExecution): ChildSupervisor {
    return new ChildSupervisor(this, parent);
  }

  checkAncestors(child: RunExecution): Promise<void> {
    return checkAncestors(this, child);
  }

  onExecutionEnded(execution: RunExecution): void {
    this.leases.remove(execution);
  }

  onWritten(append: Append, state: SessionState): void {
    if (this.events.hasListeners && state.run) {
      const info = runInfoOf(state.run, append.sessionId);
      for (const entry of append.entries)
        if (entry.runId === info.runId && isShown(entry))
          this.events.emit(this.events.eventOf(entry, info.traceId), info);
    }
    this.fleet?.onWritten(append);
    for (const key of keysToWake(append, state)) this.inBackground(() => wakeBlocked(this, key));
  }

  reportLate(run: RunInfo, started: ToolStarted, late: LateResult): void {
    this.inBackground(() => recordLate(this, run, started, late));
  }

  close(timeoutMs: number): Promise<void> {
    this.#closed ??= Promise.resolve().then(() => this.#shutDown(timeoutMs));
    return this.#closed;
  }

  /** For work that nobody waits for. If it fails, the journal still tells the truth, and `recover` goes on from there. */
  inBackground(work: () => Promise<unknown>): void {
    const task = detached(work).catch(() => {});
    this.#backgroundTasks.add(task);
    task.then(() => this.#backgroundTasks.delete(task));
  }

  async #shutDown(timeoutMs: number): Promise<void> {
    this.fleet?.leave();
    await Promise.allSettled(this.#locks.values());
    const executions = this.leases.all();
    // A model call has no effect, so nothing is lost by making it again elsewhere.
    for (const execution of executions) if (execution.meter) execution.stop(new Halt());
    const deadline = setTimeout(() => {
      for (const execution of executions) execution.stop(new Halt());
    }, timerMs(timeoutMs));
    await Promise.all(executions.map((execution) => execution.ended));
    clearTimeout(deadline);
    while (this.#backgroundTasks.size > 0) await Promise.all(this.#backgroundTasks);
    const parts = new Set(
      [...this.agents.values()].flatMap(({ definition, memory }) => [...modelsOf(definition), memory]),
    );
    const closed = await Promise.allSettled(
      [...this.#extensions, ...parts, this.fleet].map(async (part) => part?.close?.()),
    );
    await this.store.close();
    for (const outcome of closed) if (outcome.status === "rejected") throw outcome.reason;
  }
}

export function runNotFound(runId: unknown): TSManusError {
  return new TSManusError("not_found", `There is no run with the id ${JSON.stringify(runId)}.`);
}

/** The business keys for which this write may have ended a wait. */
function keysToWake({ entries, claims = [] }: Append, { run }: SessionState): string[] {
  if (claims.length === 0 && run?.status === "running") return [];
  return entries.flatMap((entry) => {
    // The key may have been settled just before the run parked.
    if (entry.type === "run.waiting") return entry.blockedOn ?? [];
    if (entry.type === "run.finished") return run?.turn?.calls.flatMap((call) => call.started?.key ?? []) ?? [];
    return entry.type === "tool.finished" || entry.type === "tool.late" ? claims.map(({ key }) => key) : [];
  });
}
