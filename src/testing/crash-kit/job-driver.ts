import { setImmediate as nextTurn } from "node:timers/promises";
import { TSManusError } from "../../core/errors.js";
import type { Identity } from "../../core/identity.js";
import type { Job } from "../../core/jobs.js";
import type { RunWait } from "../../core/waits.js";
import type { Runtime, RuntimeView } from "../../runtime/api.js";
import type { CrashCase } from "./api.js";
import type { JobRecorder } from "./job-recorder.js";
import type { SkippingClock } from "./skipping-clock.js";
import { InvariantViolation } from "./violation.js";

const DEFAULT_OCCURRENCES = 3;

type JobScript = Pick<CrashCase, "signal" | "earlySignals" | "schedules" | "occurrences">;

/** The world outside a case: it sends signals, makes schedules and lets time pass. It repeats what it did not see confirmed. */
export class JobDriver {
  readonly #script: JobScript;
  readonly #jobs: JobRecorder;
  readonly #clock: SkippingClock;
  readonly #user: Identity;
  /** The waits that are left to time out. */
  readonly #unanswered = new Set<string>();
  #scheduled = 0;

  constructor(script: JobScript, jobs: JobRecorder, clock: SkippingClock, user: Identity) {
    this.#script = script;
    this.#jobs = jobs;
    this.#clock = clock;
    this.#user = user;
    for (const { name, payload } of script.earlySignals ?? []) this.#add(name, payload);
  }

  /** Makes the case's schedules, and sends the signals that are not confirmed. */
  async prepare(runtime: Runtime): Promise<void> {
    for (const schedule of (this.#script.schedules ?? []).slice(this.#scheduled)) {
      await runtime.as(this.#user).schedule({ ...schedule, id: schedule.id ?? `schedule-${this.#scheduled + 1}` });
      this.#scheduled++;
    }
    await this.#send(runtime);
  }

  /** Sends one wait its signal, or else moves on to the time at which the first one ends. */
  async endWait(runtime: Runtime, waits: readonly RunWait[]): Promise<void> {
    for (const wait of waits) {
      const { runId, callId, signal, since } = wait;
      if (signal === undefined) continue;
      if (this.#jobs.unspent(signal) > 0) return this.#offerAgain(runtime, signal);
      const key = JSON.stringify([runId, callId, since]);
      const payload = this.#unanswered.has(key) ? undefined : await this.#script.signal?.(wait);
      if (payload !== undefined) {
        this.#add(signal, payload);
        return this.#send(runtime);
      }
      this.#unanswered.add(key);
    }
    const first = Math.min(...waits.flatMap(({ until }) => until ?? []));
    if (!Number.isFinite(first)) {
      const problem = `${waits[0]?.tool} waits for "${waits[0]?.signal}" with no timeout`;
      throw new TSManusError("invalid_config", `${problem}. Give crashTest a signal(wait) for it.`);
    }
    this.#clock.skipTo(first);
    await runtime.recover();
  }

  /** Has the next schedule start its run, while no run is open. Resolves to false if there is none to wait for. */
  async fireNext(runtime: Runtime): Promise<boolean> {
    const { scheduledRuns } = this.#jobs;
    const schedules = this.#jobs.ofKind("schedule");
    const failed = schedules.find(({ data }) => data.error);
    if (failed)
      throw new TSManusError("invalid_config", `The schedule "${failed.data.id}" failed. ${failed.data.error}`);
    const signalled = schedules.find(({ data }) => data.signal && this.#jobs.unspent(String(data.signal)) > 0);
    if (signalled) {
      await this.#offerAgain(runtime, String(signalled.data.signal));
      return true;
    }
    const next = earliest(schedules.filter(({ data }) => !data.signal));
    const before = scheduledRuns.length;
    if (!next || before >= (this.#script.occurrences ?? DEFAULT_OCCURRENCES)) return false;
    this.#clock.skipTo(next.dueAt as number);
    await runtime.recover();
    if (scheduledRuns.length > before || this.#jobs.stored.get(next.id)?.data.error) return true;
    throw new InvariantViolation("schedule", `the schedule "${next.data.id}" was due, and started no run.`);
  }

  /** Lets one more notice be tried. Resolves to false once none can be. */
  async retryNotice(runtime: Runtime, untilIdle: () => Promise<void>): Promise<boolean> {
    await Promise.allSettled(this.#jobs.deliveries);
    await nextTurn();
    await untilIdle();
    if (this.#jobs.ofKind("notice").length === 0) return false;
    const times = (await this.#admin(runtime).notices()).flatMap(({ nextAt }) => nextAt ?? []);
    if (times.length === 0) return false;
    this.#clock.skipTo(Math.min(...times));
    await runtime.recover();
    return true;
  }

  #admin(runtime: Runtime): RuntimeView {
    return runtime.as({ tenant: this.#user.tenant, user: "admin", roles: ["admin"] });
  }

  #add(name: string, payload: unknown): void {
    const { sent } = this.#jobs;
    sent.push({ name, payload, idempotencyKey: `signal-${sent.length + 1}`, isConfirmed: false });
  }

  /** Each goes out twice, as a webhook may. */
  async #send(runtime: Runtime): Promise<void> {
    const sender = this.#admin(runtime);
    for (const signal of this.#jobs.sent.filter(({ isConfirmed }) => !isConfirmed)) {
      const { name, payload, idempotencyKey } = signal;
      await sender.signal(name, payload, { idempotencyKey });
      signal.isConfirmed = true;
      if (!(await sender.signal(name, payload, { idempotencyKey })).isRepeat)
        throw new InvariantViolation("signal", `the signal "${name}" was repeated with its key, and taken as new.`);
    }
  }

  /** Someone can take this signal, and has not. The scheduler must offer it again. */
  async #offerAgain(runtime: Runtime, name: string): Promise<void> {
    const kept = earliest(this.#jobs.ofKind("signal").filter(({ key, data }) => key && data.name === name));
    const [dueAt, expiresAt] = [Number(kept?.dueAt), Number(kept?.data.expiresAt)];
    // One that is next looked at when it expires has been forgotten.
    if (kept && (dueAt < expiresAt || expiresAt <= this.#clock.now())) {
      this.#clock.skipTo(dueAt);
      await runtime.recover();
      if (this.#jobs.stored.get(kept.id) !== kept) return;
    }
    throw new InvariantViolation(
      "signal",
      `the signal "${name}" was confirmed, and did not reach whoever waits for it.`,
    );
  }
}

function earliest(jobs: readonly Job[]): Job | undefined {
  return jobs.filter(({ dueAt }) => dueAt !== undefined).sort((a, b) => Number(a.dueAt) - Number(b.dueAt))[0];
}
