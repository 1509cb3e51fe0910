import type { RunInfo } from "./identity.js";
import type { Message } from "./messages.js";
import type { Model } from "./model.js";

/** The step for which a model is to be chosen. */
export interface RouteRequest {
  readonly run: RunInfo;
  readonly step: number;
  /** The text of the run's input. */
  readonly input: string;
  readonly messages: readonly Message[];
  /** Present in a team. */
  readonly duty?: "plan" | "work" | "review" | "conclude";
  /** The plan's estimate, for a task's first attempt. */
  readonly estimatedSteps?: number;
}

/** `strong` is the agent's `model`, and `light` its `lightModel`. The reason goes into the journal. */
export interface RoutingChoice {
  readonly to: "light" | "strong";
  readonly reason: string;
}

/** Return nothing for the default rule. */
export type Router = (request: RouteRequest) => RoutingChoice | undefined | Promise<RoutingChoice | undefined>;

export interface Outage extends Pick<RouteRequest, "run" | "step" | "input" | "messages"> {
  /** Why no model answered. */
  readonly error: string;
  /** What the calls of the run's last step came to, in order. */
  readonly results: readonly { readonly tool: string; readonly output: string; readonly isError: boolean }[];
}

/** The run's answer, or calls to make. They pass policy and approval as a model's do, and the rules are asked again. */
export type RuleReply =
  { readonly text: string } | { readonly calls: readonly { readonly name: string; readonly input?: unknown }[] };

/** What is tried, in this order, at a step for which the agent's model has failed after its retries. */
export interface Fallback {
  /** A model that has failed this often in a row is passed over for the pause. Defaults to 5 and 30 seconds. */
  readonly breaker?: false | { readonly failures?: number; readonly pauseMs?: number };
  readonly models?: readonly Model[];
  /** Return nothing to pass. */
  readonly rules?: (outage: Outage) => RuleReply | undefined | Promise<RuleReply | undefined>;
  /** Repeats the `read` calls of a similar earlier run of the tenant with this request's values, and answers with their results. */
  readonly earlierPlans?: boolean;
  /** Parks the run with a question for an `approver`, whose text becomes the answer. */
  readonly handOver?: boolean;
}

export interface Degraded {
  /** Later releases may add ways. */
  readonly by: "fallback_model" | "rules" | "earlier_plan" | "person";
  readonly reason: string;
}

/** The runtime's own tool through which a run is handed over. */
export const HAND_OVER = "hand_over";

const SEVERITY: readonly Degraded["by"][] = ["fallback_model", "rules", "earlier_plan", "person"];

/** A run is as degraded as its most degraded step. */
export function worseOf(known: Degraded | undefined, next: Degraded | undefined): Degraded | undefined {
  return known && (!next || SEVERITY.indexOf(known.by) >= SEVERITY.indexOf(next.by)) ? known : next;
}

const DESCRIPTIONS: Readonly<Record<Degraded["by"], string>> = {
  fallback_model: "a fallback model stood in",
  rules: "the application's rules stood in",
  earlier_plan: "the steps of an earlier run were repeated",
  person: "the request was handed over to a person",
};

/** For people to read. It leaves out `reason`, in which a provider's error is quoted. */
export function degradedText({ by }: Degraded): string {
  return `Degraded: the model was unavailable, so ${DESCRIPTIONS[by] ?? by}.`;
}
