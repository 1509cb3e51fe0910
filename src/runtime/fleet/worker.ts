import { systemClock } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { readRuns } from "../../core/paging.js";
import type { Broker } from "../../core/queue.js";
import type { StoredRun } from "../../core/store.js";
import { detached } from "../detach.js";
import type { RunControl } from "../engine.js";
import { isOrphan, takeOver } from "../takeover.js";
import { topics } from "./messages.js";
import { Slots } from "./slots.js";

/** While the queue is busy, a wake-up that is missing from it is noticed this seldom. */
const REFILL_MS = 60_000;
const LOOK_AHEAD = 50;
const MAX_REMEMBERED_PROBLEMS = 10_000;
const NOT_IN_STORE = "It is not in this worker's store. Unless it was erased, give workers and servers the same store.";

/** Executes the runs that the queue names, and puts back into the queue what the store says is missing from it. */
export class Worker {
  readonly #engine: RunControl;
  readonly #broker: Broker;
  readonly #wake: (run: StoredRun) => void;
  readonly #slots: Slots;
  readonly #stopped = new AbortController();
  /** Runs that this worker cannot take, and has reported. */
  readonly #reported = new Set<string>();
  #refilledAt = systemClock.monotonic();

  constructor(engine: RunControl, broker: Broker, wake: (run: StoredRun) => void, concurrency: number) {
    this.#engine = engine;
    this.#broker = broker;
    this.#wake = wake;
    this.#slots = new Slots(concurrency);
  }

  async start(): Promise<void> {
    const { store, owner, leases } = this.#engine;
    const { signal } = this.#stopped;
    // Fails now, not at the first run, if the store cannot be used.
    await store.listRuns({ status: "running", limit: 1 });
    const stopTaking = await detached(() => this.#broker.consume(this.#slots.size, (runId) => this.#take(runId)));
    if (signal.aborted) return stopTaking();
    // A worker's process must live through an outage, in which it may have no socket.
    const keepAlive = setInterval(() => {}, REFILL_MS);
    signal.addEventListener("abort", () => clearInterval(keepAlive));
    signal.addEventListener("abort", stopTaking);
    this.#broker.bus.subscribe(topics.owner(owner), (runId = "") => leases.get(runId)?.feed.repeat());
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Wakes the runs whose owners are gone and, now and then, those that should be in the queue already. */
  async sweep(): Promise<void> {
    const waiting = await this.#broker.waiting(LOOK_AHEAD);
    if (!waiting) return;
    this.#slots.makeRoomFor(waiting);
    const now = systemClock.monotonic();
    const refill = waiting.length === 0 || now - this.#refilledAt > REFILL_MS;
    if (refill) this.#refilledAt = now;
    const orphans: StoredRun[] = [];
    for await (const record of readRuns(this.#engine.store, { status: "running" }))
      if ((refill || record.owner !== undefined) && isOrphan(this.#engine, record)) orphans.push(record);
    for (const record of orphans.reverse()) this.#wake(record);
  }

  /** Each run is reported once. It stays as it is, for another worker or a later sweep. */
  report(cause: unknown, runId?: string): void {
    if (this.#stopped.signal.aborted) return;
    if (runId === undefined) this.#broker.report(cause);
    if (runId === undefined || this.#reported.has(runId)) return;
    if (this.#reported.size >= MAX_REMEMBERED_PROBLEMS) this.#reported.clear();
    this.#reported.add(runId);
    const code = cause instanceof TSManusError ? cause.code : "not_resumable";
    this.#broker.report(new TSManusError(code, `Cannot take run ${runId}: ${messageOf(cause)}`, { cause }));
  }

  async #take(runId: string): Promise<void> {
    const engine = this.#engine;
    try {
      const record = await engine.store.getRun(runId);
      if (!record) throw new TSManusError("not_found", NOT_IN_STORE);
      if (await takeOver(engine, record, { alsoFailed: false, asWorker: true })) {
        const execution = engine.leases.get(runId);
        if (execution) await this.#slots.hold(execution);
      }
    } catch (error) {
      this.report(error, runId);
    }
  }
}
