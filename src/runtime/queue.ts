import type { Engine, Fleet } from "./engine.js";

/** Connects the servers and workers of a fleet. Get one from `bullQueue` in "tsmanus/worker". */
export interface Queue {
  /** @internal A queue brings the fleet's code along, so that a program without one never loads it. */
  join(engine: Engine): Fleet;
  /** Rejects if the queue cannot be reached. */
  check(): Promise<void>;
  close(): Promise<void>;
}
