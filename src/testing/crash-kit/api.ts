import type { Limits } from "../../core/agent.js";
import type { Identity } from "../../core/identity.js";
import type { JsonObject } from "../../core/json.js";
import type { Input } from "../../core/messages.js";
import type { Answer, Request } from "../../core/requests.js";
import type { RunResult } from "../../core/result.js";
import type { Store } from "../../core/store.js";
import type { RuntimeOptions } from "../../runtime/api.js";

/** What `createRuntime` takes, and what to do with it. Each case needs its own model, ledger and store. */
export interface CrashCase extends RuntimeOptions {
  /** An empty store, which the kit closes. Defaults to one in memory. */
  readonly store?: Store;
  readonly input: Input;
  /** Further runs in the same session. */
  readonly followUps?: readonly Input[];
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
  /** Gets the last run's result. Throw to fail the test. */
  readonly check?: (result: RunResult) => void | Promise<void>;
}

export interface CrashOptions {
  /** Faults in one case. 2 also interrupts each write of each recovery, and squares the cases. Defaults to 1. */
  readonly depth?: number;
  /** For each case. Defaults to 60 seconds. */
  readonly timeoutMs?: number;
}

export interface CrashReport {
  /** The journal writes of the case without a fault. */
  readonly writes: number;
  /** The cases with a fault that were run. */
  readonly cases: number;
}
