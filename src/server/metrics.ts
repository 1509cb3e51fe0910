import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { RunResult } from "../core/result.js";
import type { Usage } from "../core/usage.js";

/** No label holds anything that a client chose, so the number of series is fixed and tenants stay unnamed. */
export class Metrics {
  readonly registry = new Registry();
  readonly #requests = new Histogram({
    name: "tsmanus_http_request_duration_seconds",
    help: "Time until the response's headers.",
    labelNames: ["route", "status"],
    registers: [this.registry],
  });
  readonly #runs = new Counter({
    name: "tsmanus_runs_total",
    help: "Times that a run under way here finished or began to wait.",
    labelNames: ["status"],
    registers: [this.registry],
  });
  readonly #degraded = new Counter({
    name: "tsmanus_runs_degraded_total",
    help: "Runs that finished here after a fallback had stood in for their model.",
    labelNames: ["by"],
    registers: [this.registry],
  });
  readonly #tokens = new Counter({
    name: "tsmanus_tokens_total",
    help: "Tokens of the runs that finished here.",
    labelNames: ["type"],
    registers: [this.registry],
  });

  constructor() {
    for (const status of ["completed", "failed", "cancelled", "waiting"]) this.#runs.inc({ status }, 0);
    this.gauge("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
  }

  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.registry], collect: () => gauge.set(read()) });
  }

  answered(route: string, status: number, durationMs: number): void {
    this.#requests.observe({ route, status }, durationMs / 1_000);
  }

  /** `counted` is what the run had used when it last finished. */
  ended({ status, usage, degraded }: RunResult, counted: Usage): void {
    if (status === "running") return;
    this.#runs.inc({ status });
    if (status === "waiting") return;
    if (degraded) this.#degraded.inc({ by: degraded.by });
    for (const type of ["input", "output"] as const)
      this.#tokens.inc({ type }, Math.max(0, usage[type] - counted[type]));
  }
}
