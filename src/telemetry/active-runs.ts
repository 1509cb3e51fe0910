import type { RunEvent } from "../core/events.js";
import type { RunInfo } from "../core/identity.js";
import type { Operation } from "./operation.js";

interface ActiveRun {
  readonly operation: Operation;
  /** The open calls, by their id. */
  readonly calls: Map<string, Operation>;
  /** The `traceparent` of the call that made a child run, until that run begins. */
  readonly callers: Map<string, string>;
}

/** The open spans of the runs that this runtime executes now. A child that is executed beside its parent finds its place here. */
export class ActiveRuns {
  readonly #runs = new Map<string, ActiveRun>();

  /** Returns the function that forgets the run. */
  add({ runId }: RunInfo, operation: Operation): () => void {
    const active: ActiveRun = { operation, calls: new Map(), callers: new Map() };
    this.#runs.set(runId, active);
    return () => {
      // The run may have been taken up again already.
      if (this.#runs.get(runId) === active) this.#runs.delete(runId);
    };
  }

  operationOf({ runId }: RunInfo): Operation | undefined {
    return this.#runs.get(runId)?.operation;
  }

  /** Returns the function that forgets the call. */
  addCall({ runId }: RunInfo, callId: string, operation: Operation): () => void {
    const calls = this.#runs.get(runId)?.calls.set(callId, operation);
    return () => void calls?.delete(callId);
  }

  noteChild(event: RunEvent): void {
    if (event.type !== "child.started" || event.callId === undefined) return;
    const parent = this.#runs.get(event.runId);
    const call = parent?.calls.get(event.callId);
    if (call) parent?.callers.set(event.childRunId, call.traceparent);
  }

  /** A child goes under the call that has just made it, or else under its parent. Any other run goes by what it stored. */
  takeParentOf({ runId, parentRunId, traceparent }: RunInfo): string {
    const parent = parentRunId === undefined ? undefined : this.#runs.get(parentRunId);
    const caller = parent?.callers.get(runId);
    parent?.callers.delete(runId);
    return caller ?? parent?.operation.traceparent ?? traceparent;
  }
}
