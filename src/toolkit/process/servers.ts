import type { Duplex } from "node:stream";
import type { RunScope } from "../../core/tool.js";

/** The loopback interface that the sandboxed processes of one run share. */
export interface Loopback {
  /** Nothing where no process listens on the port. */
  connect(port: number): Promise<Duplex | undefined>;
}

const loopbacks = new WeakMap<RunScope, Loopback>();

export function setLoopback(scope: RunScope, loopback: Loopback): void {
  loopbacks.set(scope, loopback);
}

/** A connection from this process to a loopback port inside the run's sandbox. Nothing if the run has no such server. */
export async function connectToSandbox(scope: RunScope, port: number): Promise<Duplex | undefined> {
  return loopbacks.get(scope)?.connect(port);
}
