import { type Child, canAdvance } from "../../core/children/state.js";
import type { Children, RunContext } from "../../core/program.js";

const NEVER = Number.POSITIVE_INFINITY;

/** Takes one child as far as it can go: to its end or to a wait. */
export interface Runner {
  /** A call whose outcome would have to be settled is under way, in the child or below it. */
  readonly hasUnsettledCall: boolean;
  /** Rejects with whatever must fail the parent too. */
  run(): Promise<void>;
  /** For answers that come while the child is under way. If it parks first, the next runner brings them. */
  passAnswers(): void;
  /** Called when the parent has stopped. */
  stop(): void;
}

export interface SupervisorHost {
  readonly isClosing: boolean;
  inBackground(work: () => Promise<unknown>): void;
}

interface Parent {
  readonly context: Pick<RunContext, "run" | "signal" | "clock" | "commit" | "checkMayStart">;
  readonly isActive: boolean;
  stop(cause: unknown): void;
}

/** Keeps a run's children going. Each entry in the parent's journal makes it look again. */
export class ChildSupervisor implements Children {
  changes = 0;
  readonly #host: SupervisorHost;
  readonly #parent: Parent;
  readonly #runnerOf: (child: Child) => Runner;
  readonly #runners = new Map<string, Runner>();
  #waiters: (() => void)[] = [];
  /** Fails the parent, but only once the other children have stopped: an abort would leave their calls unknown. */
  #failure: { readonly cause: unknown } | undefined;

  /** For the first wait of a child to end. */
  #cancelTimer: (() => void) | undefined;
  #isWaking = false;

  constructor(host: SupervisorHost, parent: Parent, runnerOf: (child: Child) => Runner) {
    this.#host = host;
    this.#runnerOf = runnerOf;
    this.#parent = parent;
    parent.context.signal.addEventListener("abort", () => {
      for (const runner of this.#runners.values()) runner.stop();
      this.#cancelTimer?.();
      this.#changed();
    });
  }

  get isBusy(): boolean {
    return this.#runners.size > 0;
  }

  get hasUnsettledCall(): boolean {
    return [...this.#runners.values()].some((runner) => runner.hasUnsettledCall);
  }

  /** Resolves when the condition holds, or when no child is under way. Throws `Halt` if the parent must stop. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition() && this.isBusy && this.#parent.isActive) {
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
    if (!condition()) this.#parent.context.checkMayStart();
  }

  schedule(): void {
    const parent = this.#parent;
    const mayStart = parent.isActive && !this.#host.isClosing && !this.#failure;
    for (const child of mayStart ? parent.context.run.children : []) {
      if (!canAdvance(child)) continue;
      const runner = this.#runners.get(child.started.childRunId);
      if (runner) runner.passAnswers();
      else if (!this.#waitsForPlace(child)) this.#begin(child);
    }
    if (mayStart) this.#wakeDue();
    if (this.#failure && !this.isBusy) parent.stop(this.#failure.cause);
    this.#changed();
  }

  /** A child that has parked holds no timer. While its parent executes, this does; after that, the scheduler wakes the root. */
  #wakeDue(): void {
    const { run, clock, commit } = this.#parent.context;
    const timeOf = (child: Child): number =>
      child.waits && !child.finished && !canAdvance(child)
        ? Math.min(...child.waits.flatMap(({ until }) => until ?? []))
        : NEVER;
    const first = Math.min(...run.children.map(timeOf));
    this.#cancelTimer?.();
    if (first === NEVER || this.#isWaking) return;
    if (first > clock.now()) {
      this.#cancelTimer = clock.setTimer(first - clock.now(), () => this.schedule());
      return;
    }
    this.#isWaking = true;
    const woken = commit(() => {
      const due = run.children.filter((child) => timeOf(child) <= clock.now());
      return { entries: due.map(({ started }) => ({ type: "child.woken", childRunId: started.childRunId })) };
    });
    woken.then(
      () => {
        this.#isWaking = false;
        this.schedule();
      },
      (cause) => this.#parent.stop(cause),
    );
  }

  /** A task that has waited goes on when its team lets it, so that no more run at once than may. */
  #waitsForPlace({ started }: Child): boolean {
    return (
      this.#parent.context.run.plan?.tasks.some(({ id, status }) => id === started.taskId && status === "waiting") ??
      false
    );
  }

  #begin(child: Child): void {
    const { childRunId } = child.started;
    const runner = this.#runnerOf(child);
    this.#runners.set(childRunId, runner);
    this.#host.inBackground(async () => {
      await runner.run().catch((cause) => {
        this.#failure ??= { cause };
      });
      this.#runners.delete(childRunId);
      this.schedule();
    });
  }

  #changed(): void {
    this.changes++;
    for (const wake of this.#waiters.splice(0)) wake();
  }
}
