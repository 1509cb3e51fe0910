import { TSManusError } from "../../core/errors.js";
import type { Child } from "../../core/children/state.js";
import type { Queue } from "../../core/queue.js";
import type { Append, RunRecord } from "../../core/store.js";
import { RemoteRunner } from "./remote-runner.js";
import { detached } from "../detach.js";
import type { RunExecution } from "../execution/execution.js";
import type { Engine } from "../engine.js";
import type { Subscription } from "../events/subscription.js";
import { Broadcast } from "./broadcast.js";
import { checkFolders, withFolders } from "./folders.js";
import { Mirror, type Mirrored, SILENCE_MS } from "./mirror.js";
import { topics } from "./messages.js";
import { Worker } from "./worker.js";

/** A queue brings the fleet's code along, so that a program without one never loads it. */
export interface FleetQueue extends Queue {
  join(engine: Engine): Fleet;
}

/** A runtime's line to the other processes on its queue. With one, a runtime drives only what its worker takes. */
export class Fleet {
  readonly queue: Queue;
  readonly withFolders: typeof withFolders = withFolders;
  readonly checkFolders: typeof checkFolders = checkFolders;
  #worker: Worker | undefined;
  readonly #engine: Engine;
  readonly #broadcast: Broadcast;
  readonly #mirrors = new Map<string, Mirror>();
  readonly #waits = new Set<() => void>();

  constructor(engine: Engine, queue: Queue) {
    this.#engine = engine;
    this.queue = queue;
    this.#broadcast = new Broadcast(queue.bus, engine.owner);
  }

  async work(concurrency: number): Promise<void> {
    if (this.#worker) throw new TSManusError("invalid_config", "This runtime is already working.");
    this.#worker = new Worker(this.#engine, this, concurrency);
    await this.#worker.start().catch((error) => {
      this.#worker = undefined;
      throw error;
    });
  }

  /** Every write that leaves a run able to advance and without an owner wakes a worker. */
  onWritten({ entries, run }: Append): void {
    const last = entries.at(-1);
    if (last) this.#broadcast.add(last.runId, last.seq);
    if (!run || run.owner !== undefined) return;
    // A resume or an expiry is no work under way, and many can come at once.
    if (run.summary.status === "running") this.wake(run, entries[0]?.type === "run.resumed" || undefined);
    else this.queue.bus.publish(topics.stop(run.summary.runId), "");
  }

  wake({ summary, firstSeq, lastSeq }: RunRecord, waitsItsTurn: boolean = lastSeq === firstSeq): void {
    const { runId, tenant, root } = summary;
    this.queue.wake({ runId, tenant, seq: lastSeq, isNew: waitsItsTurn && !root });
  }

  runnerOf(parent: RunExecution, child: Child): RemoteRunner {
    return new RemoteRunner(this.#engine, parent, child);
  }

  broadcastFrom({ feed, info }: RunExecution): void {
    feed.tap = (update) => this.#broadcast.add(info.runId, update);
  }

  /** What happens in the run from the entry after `seq`, or from wherever this process has already followed it to. */
  follow(run: Mirrored, seq: number): Subscription {
    const { runId } = run;
    const mirror =
      this.#mirrors.get(runId) ??
      detached(() => new Mirror(this.#engine, this.queue.bus, run, seq, () => this.#mirrors.delete(runId)));
    this.#mirrors.set(runId, mirror);
    return mirror.subscribe(seq);
  }

  /** `next` resolves when the run may have stopped since its last call, or when the signal aborts. */
  stopsOf(runId: string, signal: AbortSignal | undefined): { next(): Promise<void>; end(): void } {
    let isDue = false;
    let resolve: (() => void) | undefined;
    const notify = (): void => {
      isDue = true;
      resolve?.();
    };
    const timer = setInterval(notify, SILENCE_MS);
    const unsubscribe = this.queue.bus.subscribe(topics.stop(runId), notify);
    signal?.addEventListener("abort", notify);
    this.#waits.add(notify);
    return {
      next: async (): Promise<void> => {
        if (!isDue) await new Promise<void>((done) => (resolve = done));
        isDue = false;
      },
      end: (): void => {
        clearInterval(timer);
        unsubscribe();
        signal?.removeEventListener("abort", notify);
        this.#waits.delete(notify);
      },
    };
  }

  /** Takes no more runs, and lets those who wait for other processes find that the runtime is closing. */
  leave(): void {
    this.#worker?.stop();
    for (const mirror of this.#mirrors.values()) mirror.end();
    for (const notify of this.#waits) notify();
  }

  close(): Promise<void> {
    this.#broadcast.flush();
    return this.queue.close();
  }
}
