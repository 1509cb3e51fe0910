import { hasCode } from "../core/errors.js";
import type { RunSummary } from "../core/result.js";
import { NO_USAGE, type Usage } from "../core/usage.js";
import type { Recovery, RunHandle, Runtime } from "../runtime/api.js";
import type { Caller } from "./callers.js";
import { HttpError, shuttingDown } from "./errors.js";
import { keepResultsOf } from "./files/versions.js";
import type { Metrics } from "./metrics.js";
import type { Settings } from "./options.js";
import { TenantCounter } from "./tenant-counter.js";

/** The runs that this server keeps going: those that its clients began, and those that it took over. */
export class Workload {
  readonly #untilSwept: () => Promise<void>;
  readonly #runtime: Runtime;
  readonly #settings: Settings;
  readonly #metrics: Metrics;
  readonly #places = new TenantCounter();
  readonly #followed = new Set<string>();
  #isClosing = false;
  #skipped: ReadonlySet<string> = new Set();

  constructor(runtime: Runtime, settings: Settings, metrics: Metrics) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#metrics = metrics;
    metrics.gauge("tsmanus_runs_active", "Runs under way.", () => this.size);
    this.#untilSwept = runtime.superviseRecovery({
      intervalMs: settings.recoverMs,
      admit: (run, resume) => this.#admitRecovered(run, resume),
      onSkipped: (skipped) => this.#warnOf(skipped),
      onNoticeGivenUp: (notice) => settings.logger.error(notice, "A notice was given up"),
      onError: (error) => this.#report(error, "Cannot recover runs"),
    });
  }

  get size(): number {
    return this.#places.total;
  }

  checkOpen(): void {
    if (this.#isClosing) throw shuttingDown();
  }

  /** Holds a place while `begin` works, so that requests that come together cannot pass the limits together. */
  async admit(tenant: string, begin: () => Promise<RunHandle>): Promise<RunHandle> {
    this.checkOpen();
    const full = this.#fullFor(tenant);
    if (full) throw tooMany(...full);
    return begin().finally(this.#places.take(tenant));
  }

  /** The run holds a place until it is finished or waiting. `counted` is what it had used when it last finished. */
  follow(tenant: string, run: RunHandle, counted: Usage = NO_USAGE): void {
    if (this.#followed.has(run.id)) return;
    this.#followed.add(run.id);
    run
      .result()
      .then((result) => {
        this.#metrics.ended(result, counted);
        void keepResultsOf(this.#runtime, tenant, result, this.#settings.logger);
      })
      .catch((error) => this.#report(error, "Cannot follow a run", run.id))
      .finally(() => this.#followed.delete(run.id))
      .finally(this.#places.take(tenant));
  }

  /** For a run that a signal has woken or started. It never throws, since the signal is stored. */
  async followWoken({ tenant, view }: Caller, runId: string): Promise<void> {
    await view.open(runId).then(
      (run) => this.follow(tenant, run),
      (error) => this.#report(error, "Cannot follow a run", runId),
    );
  }

  /** Admits no more runs. Resolves once none is being taken over. */
  close(): Promise<void> {
    this.#isClosing = true;
    return this.#untilSwept();
  }

  /** Whose limit is reached, and what it is. */
  #fullFor(tenant: string): [who: string, limit: number] | undefined {
    const { maxRuns, maxRunsPerTenant } = this.#settings.limits;
    if (this.#places.of(tenant) >= maxRunsPerTenant) return ["A tenant", maxRunsPerTenant];
    return this.size >= maxRuns ? ["This server", maxRuns] : undefined;
  }

  /** A run for which there is no place stays as it is, until a later sweep. */
  async #admitRecovered({ runId, tenant }: RunSummary, resume: () => Promise<RunHandle | undefined>): Promise<void> {
    if (this.#isClosing) return;
    // One that is followed has its place already.
    if (this.#followed.has(runId)) return void (await resume());
    if (this.#fullFor(tenant)) return;
    await resume()
      .then((run) => run && this.follow(tenant, run))
      .finally(this.#places.take(tenant));
  }

  #warnOf(skipped: Recovery["skipped"]): void {
    for (const each of skipped)
      if (!this.#skipped.has(each.runId)) this.#settings.logger.warn(each, "Cannot recover a run");
    this.#skipped = new Set(skipped.map(({ runId }) => runId));
  }

  #report(err: unknown, message: string, runId?: string): void {
    if (!hasCode(err, "runtime_closed") && !hasCode(err, "not_found"))
      this.#settings.logger.error({ err, runId }, message);
  }
}

function tooMany(who: string, limit: number): HttpError {
  return new HttpError("too_many_runs", `${who} may have ${limit} runs under way. Try again when one has ended.`);
}
