import type { Limits } from "../../core/agent.js";
import type { Identity } from "../../core/identity.js";
import type { JsonObject } from "../../core/json.js";
import type { Input } from "../../core/messages.js";
import type { Answer, Request } from "../../core/requests.js";
import type { RunResult } from "../../core/result.js";
import type { ScheduleOptions } from "../../core/schedules.js";
import type { Store } from "../../core/store.js";
import type { RunWait } from "../../core/waits.js";
import type { RuntimeOptions } from "../../runtime/api.js";

/** What `createRuntime` takes, and what to do with it. Each case needs its own model, ledger and store. */
export interface CrashCase extends RuntimeOptions {
  /** An empty store, which the kit closes. Defaults to one in memory. */
  readonly store?: Store;
  /** An object is for a workflow with an `input` schema. */
  readonly input: Input | JsonObject;
  /** Further runs in the same session. */
  readonly followUps?: readonly (Input | JsonObject)[];
  /** The name of the agent to start. Defaults to the first. */
  readonly agent?: string;
  readonly context?: JsonObject;
  readonly limits?: Limits;
  /** Who starts the runs and answers questions. */
  readonly identity?: Identity;
  /** Who answers approvals and outcomes. Defaults to a user of the same tenant with the role `approver`. */
  readonly approver?: Identity;
  /** Return nothing for the default: approvals are granted, and an outcome is answered as the kit saw it. */
  readonly answer?: (request: Request) => Answer | undefined | Promise<Answer | undefined>;
  /** Return the payload of the signal that a call waits for. Return nothing to let the wait time out. */
  readonly signal?: (wait: RunWait) => unknown;
  /** Sent before the first run starts, and after `schedules` are made. */
  readonly earlySignals?: readonly { readonly name: string; readonly payload?: unknown }[];
  /** Made by `identity`, before the first run starts. */
  readonly schedules?: readonly ScheduleOptions[];
  /** After the last input, time moves on until schedules have started this many runs. Defaults to 3. */
  readonly occurrences?: number;
  /** Gets the result of the last input's run, once all is over. Throw to fail the test. */
  readonly check?: (result: RunResult) => void | Promise<void>;
}

export interface CrashOptions {
  /** Faults in one case. 2 also interrupts each write of each recovery, and squares the cases. Defaults to 1. */
  readonly depth?: number;
  /** For each case. Defaults to 60 seconds. */
  readonly timeoutMs?: number;
}

export interface CrashReport {
  /** The writes of the case without a fault. */
  readonly writes: number;
  /** The cases with a fault that were run. */
  readonly cases: number;
}
