import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { detached } from "../detach.js";
import type { Engine } from "../engine.js";
import { recoverAll, takeOver } from "../takeover.js";
import type { Fleet } from "./fleet.js";
import { topics } from "./messages.js";
import { Slots } from "./slots.js";
import { wakeOrphans } from "./sweep.js";

const SWEEP_MS = 2_000;
/** A long backlog makes sweeps rarer, so that they take about this share of a worker's time. */
const SWEEP_SHARE = 0.1;
/** While the queue is busy, a wake-up that is missing from it is noticed this seldom. */
const REFILL_MS = 60_000;
const LOOK_AHEAD = 50;
const MAX_REMEMBERED_PROBLEMS = 10_000;
const NOT_IN_STORE = "It is not in this worker's store. Unless it was erased, give workers and servers the same store.";

/** Drives the runs that the queue names, and puts back into the queue what the store says is missing from it. */
export class Worker {
  readonly #engine: Engine;
  readonly #fleet: Fleet;
  readonly #slots: Slots;
  readonly #stopped = new AbortController();
  /** Runs that this worker cannot drive, and has said so. */
  readonly #reported = new Set<string>();
  #refilledAt = systemClock.monotonic();

  constructor(engine: Engine, fleet: Fleet, concurrency: number) {
    this.#engine = engine;
    this.#fleet = fleet;
    this.#slots = new Slots(concurrency);
  }

  async start(): Promise<void> {
    const { queue } = this.#fleet;
    const { signal } = this.#stopped;
    // Fails now, not at the first run, if the store cannot be used.
    await this.#engine.store.listRuns({ status: "running", limit: 1 });
    const stopTaking = await detached(() => queue.consume(this.#slots.size, (runId) => this.#take(runId)));
    if (signal.aborted) return stopTaking();
    signal.addEventListener("abort", stopTaking);
    queue.bus.subscribe(topics.owner(this.#engine.owner), (runId = "") =>
      this.#engine.leases.get(runId)?.feed.repeat(),
    );
    void detached(() => this.#keepSweeping());
  }

  stop(): void {
    this.#stopped.abort();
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
      this.#report(runId, error);
    }
  }

  async #keepSweeping(): Promise<void> {
    const { signal } = this.#stopped;
    const orReport = (error: unknown): undefined => void (signal.aborted || this.#fleet.queue.report(error));
    while (!signal.aborted) {
      const tookMs = (await this.#sweep().catch(orReport)) ?? 0;
      const pauseMs = Math.max(SWEEP_MS, Math.min(tookMs / SWEEP_SHARE, this.#engine.leaseMs));
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Resolves to how long it took. */
  async #sweep(): Promise<number> {
    const waiting = await this.#fleet.queue.waiting(LOOK_AHEAD);
    if (!waiting) return 0;
    this.#slots.makeRoomFor(waiting);
    const begunAt = systemClock.monotonic();
    const refill = waiting.length === 0 || begunAt - this.#refilledAt > REFILL_MS;
    if (refill) this.#refilledAt = begunAt;
    await wakeOrphans(this.#engine, this.#fleet, refill);
    for (const { runId, reason } of await recoverAll(this.#engine)) this.#report(runId, reason);
    return systemClock.monotonic() - begunAt;
  }

  /** The run stays as it is, for another worker or a later sweep. */
  #report(runId: string, cause: unknown): void {
    if (this.#stopped.signal.aborted || this.#reported.has(runId)) return;
    if (this.#reported.size >= MAX_REMEMBERED_PROBLEMS) this.#reported.clear();
    this.#reported.add(runId);
    const code = cause instanceof TSManusError ? cause.code : "not_resumable";
    this.#fleet.queue.report(new TSManusError(code, `Cannot take run ${runId}: ${messageOf(cause)}`, { cause }));
  }
}
