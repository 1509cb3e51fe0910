/** Unwinds a run's work when this process must stop executing it. It never becomes a call's or a run's result. */
export class Halt extends Error {
  constructor() {
    super("This process has stopped executing the run.");
  }
}

/** Parks a child whose ancestors have stopped, or whose allowance is too small. Its parent wakes it. */
export class Pause extends Halt {
  /** The tokens that it needs to go on. */
  readonly needs: number | undefined;

  constructor(needs?: number) {
    super();
    this.needs = needs;
  }
}
