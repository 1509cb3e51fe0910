import type { Entry } from "../../core/entries.js";
import type { LiveEvent } from "../../core/events.js";
import type { Program } from "../../core/program.js";
import type { Write } from "../../core/write.js";
import { isUnsettled } from "../../tools/execution.js";
import { ChildRunner } from "../children/runner.js";
import type { Fleet } from "../engine.js";
import type { Subscription } from "../events/subscription.js";
import { type Reservation, tokensOf } from "../execution/budget.js";
import { withFolders } from "./folders.js";

/** Leaves the child to whichever worker takes it, and follows it. It has a lease of its own, and outlives its parent's. */
export class RemoteRunner extends ChildRunner {
  #subscription: Subscription | undefined;
  /** The child may still have an allowance from an earlier execution of its parent. Until that is known, nobody gets one. */
  #reservation: Reservation = this.parent.budget.take(Number.POSITIVE_INFINITY);

  get hasUnsettledCall(): boolean {
    return this.childRun?.turn?.calls.some(isUnsettled) ?? false;
  }

  passAnswers(): void {
    if (this.child.answers.length > 0) this.#subscription?.wake();
  }

  stop(): void {
    this.#subscription?.wake();
  }

  protected releaseTokens(): void {
    this.#reservation.release();
  }

  protected async advance(): Promise<void> {
    this.parent.onDelegated?.();
    await this.journal.sync();
    do {
      if (!this.hasEnded && this.childRun?.status !== "running") await this.#reserve();
      await this.journal.commit(this.started.childRunId, () => this.#opening());
      while (this.childRun?.status === "running") await this.#follow();
    } while (this.#mustRestart());
  }

  /** Reserves what the child needs and a share of the rest, so that it seldom has to come back for more. */
  async #reserve(): Promise<void> {
    const { budget } = this.parent;
    const { run, signal } = this.parent.context;
    if (this.childRun?.paused || this.childRun?.finished) await this.#report();
    this.#reservation.release();
    const share = (free: number): number =>
      Math.floor(free / (2 * Math.max(2, run.children.filter(({ finished }) => !finished).length)));
    this.#reservation = await budget.reserve(this.childRun?.needs ?? 0, signal, share);
  }

  /** True if the child stopped because its allowance ran out, or because of stale parent state. */
  #mustRestart(): boolean {
    const { status, paused, finished, limits } = this.childRun ?? {};
    if (status === "waiting") return paused === true;
    return finished?.reason === "token_budget" && (limits?.tokenBudget ?? 0) < this.parent.budget.limit;
  }

  async #opening(): Promise<Write | undefined> {
    const { engine, parent, started, childRun: run } = this;
    if (this.hasEnded || run?.status === "running") return undefined;
    await parent.journal.sync();
    await parent.checkIn();
    parent.context.checkMayStart();
    const tokenBudget = parent.budget.limit;
    const allowance = (run ? tokensOf(run.usage) : 0) + this.#reservation.tokens;
    if (!run) {
      const { definition } = engine.programs.get(started.agent) as Program;
      const first = this.firstEntry();
      const entry = { ...first, allowance, limits: { ...first.limits, tokenBudget } };
      return { entries: [await withFolders(definition, entry, started.childRunId, started.childSessionId)] };
    }
    const { entries, claims } = await this.answersFor(run);
    const limits = { ...(started.duty && parent.context.run.limits), tokenBudget };
    return { entries: [...entries, { type: "run.resumed", limits, allowance }], claims };
  }

  /** Until the child stops, or its subscription ends. */
  async #follow(): Promise<void> {
    const { engine, parent, journal } = this;
    const { childRunId: runId } = this.started;
    parent.context.checkMayStart();
    const mirrored = { runId, session: journal.session, traceId: parent.context.info.traceId };
    const subscription = (engine.fleet as Fleet).follow(mirrored, journal.seq);
    this.#subscription = subscription;
    try {
      await this.#report();
      while (this.childRun?.status === "running" && !(subscription.isEnded && subscription.isEmpty)) {
        await this.#passAnswers();
        if (subscription.isEmpty && !subscription.isEnded && journal.seq >= subscription.storedUpTo && parent.isActive)
          await subscription.changed();
        parent.context.checkMayStart();
        if (journal.seq < subscription.storedUpTo) await this.#readAndReport(() => journal.sync());
        await this.#relay(subscription.take());
      }
      if (this.childRun?.status === "running") await this.#readAndReport(() => journal.sync());
    } finally {
      subscription.end();
    }
  }

  async #passAnswers(): Promise<void> {
    const { journal, started } = this;
    const answers = (): Promise<Write> | undefined =>
      this.childRun?.status === "running" ? this.answersFor(this.childRun) : undefined;
    if (this.child.answers.length > 0) await this.#readAndReport(() => journal.commit(started.childRunId, answers));
  }

  /** Entries are reported before the deltas that follow them are passed on, so the parent's watchers get one order. */
  async #relay(items: readonly (Entry | LiveEvent)[]): Promise<void> {
    const { childRunId, terms } = this.started;
    const entries: Entry[] = [];
    for (const [index, item] of items.entries()) {
      if (!("seq" in item)) this.parent.feed.forward(item, terms?.speaks === true && item.runId === childRunId);
      else if (entries.push(item) && !("seq" in (items[index + 1] ?? {})))
        await this.#readAndReport(() => this.journal.follow(entries.splice(0)));
    }
  }

  async #readAndReport(read: () => Promise<void>): Promise<void> {
    await read();
    if (this.childRun?.status === "running") await this.#report();
  }

  async #report(): Promise<void> {
    await this.parent.context.commit(() => this.reportWrite(false));
    this.#reservation.resize(Math.max(0, (this.childRun?.allowance ?? 0) - tokensOf(this.child.usage)));
  }
}
