import type { CallStatus } from "./entries.js";
import type { RunEvent } from "./events.js";
import type { RunInfo } from "./identity.js";
import type { Model, ModelReply, ModelRequest } from "./model.js";
import type { RunResult } from "./result.js";
import type { Effect, Tool } from "./tool.js";

export type Handler<Call, Result> = (call: Call) => Promise<Result>;

/** The one shape of a feature: it may change the call, answer it alone, or change the result. */
export type Middleware<Call, Result> = (call: Call, next: Handler<Call, Result>) => Promise<Result>;

export interface ModelCall extends ModelRequest {
  /** Every tool that the model may call, also those that tool search has not shown yet. One that is taken out does not run. */
  readonly tools: ModelRequest["tools"];
  readonly model: Model;
  readonly run: RunInfo;
  readonly step: number;
  /** `summary`: the call condenses history, and is not one of the run's steps. Later releases may add purposes. */
  readonly purpose: "step" | "summary";
}

export interface ToolInvocation {
  readonly tool: Tool;
  /** Validated. Policy and approval see what middleware passes on. */
  readonly input: unknown;
  readonly effect: Effect;
  readonly callId: string;
  readonly run: RunInfo;
  /** What the tool gets as `ctx.traceparent`. */
  readonly traceparent: string;
  readonly signal: AbortSignal;
}

export interface ToolOutcome {
  /** `waiting`: the call cannot go on now. It passes through the middleware again if the run comes back to it. */
  readonly status: CallStatus | "waiting";
  readonly output: string;
}

export interface Extension {
  readonly name: string;
  /** Added to every agent. */
  readonly tools?: readonly Tool[];
  readonly wrapModel?: Middleware<ModelCall, ModelReply>;
  readonly wrapTool?: Middleware<ToolInvocation, ToolOutcome>;
  /** Gets the events that this runtime makes. It is not awaited, and what it throws is ignored. */
  readonly onEvent?: (event: RunEvent, run: RunInfo) => void;
  /** Asked, in the caller's own context, for the trace of a run that is started without one. The first answer counts. */
  readonly traceparent?: (agent: string) => string | undefined;
  /**
   * Called each time that this runtime takes a run up. `ended` resolves when it lets go, for whatever cause: with the
   * redacted result, or with nothing if another runtime took over. Until then, a `traceparent` that this returns
   * stands for the run's own, if it is of the same trace. What it throws is ignored.
   */
  readonly onDrive?: (run: RunInfo, ended: Promise<RunResult | undefined>) => string | undefined;
  readonly close?: () => void | Promise<void>;
}

/** The first middleware is the outermost. */
export function compose<Call, Result>(
  layers: readonly Middleware<Call, Result>[],
  innermost: Handler<Call, Result>,
): Handler<Call, Result> {
  return layers.reduceRight<Handler<Call, Result>>((next, layer) => (call) => layer(call, next), innermost);
}
