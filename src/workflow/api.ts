import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Agent, Limits } from "../core/agent.js";
import type { RunInfo } from "../core/identity.js";
import type { JsonObject } from "../core/json.js";
import type { RunResult } from "../core/result.js";
import type { Directive, InputOf, InputSchema, Services, Tool, WaitOptions } from "../core/tool.js";

/** What a schema takes, before its defaults and transforms. */
export type GivenTo<Schema> = Schema extends StandardSchemaV1 ? StandardSchemaV1.InferInput<Schema> : JsonObject;

/** The result of a call that waits is a signal's payload or a person's answer, which no schema describes. */
type ResultOf<Called extends Tool> =
  Directive extends Awaited<ReturnType<Called["execute"]>> ? unknown : Awaited<ReturnType<Called["execute"]>>;

export interface StepContext {
  /** The same each time that this step runs. */
  readonly idempotencyKey: string;
  /** Aborts on a cancel, and when this process loses the run. */
  readonly signal: AbortSignal;
}

/**
 * The steps of a workflow. Each result is stored as JSON, and given back when the function runs again. A step that
 * fails rejects with a `StepError`.
 */
export interface Flow extends Omit<RunInfo, "agent"> {
  readonly services: Services;
  /** Runs at least once. For reads, and for what differs each time, such as the date. `work` must not use `flow`'s steps. */
  step<Value>(name: string, work: (ctx: StepContext) => Value): Promise<Awaited<Value>>;
  /** The whole call pipeline: validation, policy, approval, business key and `reconcile`. */
  tool<Called extends Tool>(tool: Called, input: GivenTo<Called["input"]>): Promise<ResultOf<Called>>;
  /** A child run. It resolves when that is finished, so look at its `status`. */
  agent<Output, Given>(
    agent: Agent<Output, Given>,
    input: unknown extends Given ? string : NoInfer<Given>,
  ): Promise<RunResult<Output>>;
  sleep(ms: number): Promise<void>;
  /** The signal's payload. It rejects if the time is up first. */
  waitFor<Payload = unknown>(signal: string, options?: WaitOptions): Promise<Payload>;
  /** Asks the run's user. */
  ask(question: string): Promise<string>;
}

export interface WorkflowOptions<Schema extends InputSchema | undefined = undefined, Result = unknown> {
  /** Stored with each run, so that another process finds the workflow again. */
  readonly name: string;
  readonly description?: string;
  /** Only an identity with one of these may start it. By default anyone may. */
  readonly roles?: readonly string[];
  /** An object's schema, as for a tool. Without it the input is text. */
  readonly input?: Schema;
  /** The agents that `flow.agent` starts. On a queue they must be listed, and elsewhere erasing needs them. */
  readonly agents?: readonly Agent[];
  /** `maxSteps` defaults to 10,000. The tokens are its children's. */
  readonly limits?: Pick<Limits, "maxSteps" | "tokenBudget" | "stepTimeoutMs">;
  /** It runs again from the top after each wait or crash, so all effects belong in steps. Returns text, or JSON for `output`. */
  readonly run: (input: Schema extends InputSchema ? InputOf<Schema> : string, flow: Flow) => Result | Promise<Result>;
}
