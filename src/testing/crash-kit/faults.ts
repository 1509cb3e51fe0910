/** What can go wrong at a write, in the words of the kit's error. */
export const FAULTS = {
  before: "the process dies before it",
  after: "the process dies after it",
  unconfirmed: "it lands but reports failure, and the store stays away until the process dies",
  retried: "it lands but reports a passing failure, and the process lives on",
  outlived: "it lands but reports a final failure, and the same process resumes the run",
} as const;

export type Fault = keyof typeof FAULTS;

/** Faults by the number of their write. Writes count from 1, across all sessions and runtimes of a case. */
export type FaultPlan = ReadonlyMap<number, Fault>;

/** Hands out a plan's faults as the writes come. */
export class FaultSchedule {
  writes = 0;
  /** One line for each fault that has happened. */
  readonly history: string[] = [];
  readonly #plan: FaultPlan;

  constructor(plan: FaultPlan) {
    this.#plan = plan;
  }

  /** `content` says what the write holds. */
  next(content: readonly string[]): Fault | undefined {
    const fault = this.#plan.get(++this.writes);
    if (!fault) return undefined;
    this.history.push(`write ${this.writes} (${content.join(", ")}): ${FAULTS[fault]}`);
    return fault;
  }
}
