import type { Child } from "../../core/children/state.js";
import { TSManusError } from "../../core/errors.js";
import type { Broker } from "../../core/queue.js";
import type { Append, RunRecord } from "../../core/store.js";
import { detached } from "../detach.js";
import type { Engine, Fleet, Followed } from "../engine.js";
import type { Subscription } from "../events/subscription.js";
import type { RunExecution } from "../execution/execution.js";
import { Broadcast } from "./broadcast.js";
import { checkFolders, withFolders } from "./folders.js";
import { topics } from "./messages.js";
import { Mirror, SILENCE_MS } from "./mirror.js";
import { RemoteRunner } from "./remote-runner.js";
import { Worker } from "./worker.js";

/** A fleet whose processes talk through a message broker. */
export class BrokerFleet implements Fleet {
  readonly #broker: Broker;
  readonly withFolders: typeof withFolders = withFolders;
  readonly checkFolders: typeof checkFolders = checkFolders;
  #worker: Worker | undefined;
  readonly #engine: Engine;
  readonly #broadcast: Broadcast;
  readonly #mirrors = new Map<string, Mirror>();
  readonly #waits = new Set<() => void>();

  constructor(engine: Engine, broker: Broker) {
    this.#engine = engine;
    this.#broker = broker;
    this.#broadcast = new Broadcast(broker.bus, engine.owner);
  }

  async work(concurrency: number): Promise<void> {
    if (this.#worker) throw new TSManusError("invalid_config", "This runtime is already working.");
    this.#worker = new Worker(this.#engine, this.#broker, (run) => this.wake(run), concurrency);
    await this.#worker.start().catch((error) => {
      this.#worker = undefined;
      throw error;
    });
  }

  async sweep(): Promise<void> {
    await this.#worker?.sweep();
  }

  report(cause: unknown, runId?: string): void {
    this.#worker?.report(cause, runId);
  }

  /** Every write that leaves a run able to advance and without an owner wakes a worker. */
  onWritten({ entries, run }: Append): void {
    const last = entries.at(-1);
    if (last) this.#broadcast.add(last.runId, last.seq);
    if (!run || run.owner !== undefined) return;
    // A resume or an expiry is no work under way, and many can come at once.
    if (run.summary.status === "running") this.wake(run, entries[0]?.type === "run.resumed" || undefined);
    else this.#broker.bus.publish(topics.stop(run.summary.runId), "");
  }

  wake({ summary, firstSeq, lastSeq }: RunRecord, waitsItsTurn: boolean = lastSeq === firstSeq): void {
    const { runId, tenant, root } = summary;
    this.#broker.wake({ runId, tenant, seq: lastSeq, isNew: waitsItsTurn && !root });
  }

  runnerOf(parent: RunExecution, child: Child): RemoteRunner {
    return new RemoteRunner(this.#engine, parent, child);
  }

  onExecuting({ feed, context }: RunExecution): void {
    feed.tap = (update) => this.#broadcast.add(context.info.runId, update);
  }

  follow(run: Followed, seq: number): Subscription {
    const { runId } = run;
    const mirror =
      this.#mirrors.get(runId) ??
      detached(() => new Mirror(this.#engine, this.#broker.bus, run, seq, () => this.#mirrors.delete(runId)));
    this.#mirrors.set(runId, mirror);
    return mirror.subscribe(seq);
  }

  stopsOf(runId: string, signal: AbortSignal | undefined): { next(): Promise<void>; end(): void } {
    let isDue = false;
    let resolve: (() => void) | undefined;
    const notify = (): void => {
      isDue = true;
      resolve?.();
    };
    const timer = setInterval(notify, SILENCE_MS);
    const unsubscribe = this.#broker.bus.subscribe(topics.stop(runId), notify);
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

  leave(): void {
    this.#worker?.stop();
    for (const mirror of this.#mirrors.values()) mirror.end();
    for (const notify of this.#waits) notify();
  }

  close(): Promise<void> {
    this.#broadcast.flush();
    return this.#broker.close();
  }
}
