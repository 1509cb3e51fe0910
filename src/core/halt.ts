/** Unwinds a run's work when this process must stop driving it. It never becomes a call's or a run's result. */
export class Halt extends Error {
  constructor() {
    super("This process has stopped driving the run.");
  }
}

/** Parks a child whose ancestors have stopped. Its parent wakes it when they go on. */
export class Pause extends Halt {}
