import type { Agent, FixedAgent, Limits } from "../core/agent.js";
import type { Task } from "../core/children/entries.js";
import type { RunInfo } from "../core/identity.js";
import type { Model } from "../core/model.js";
import type { Fallback } from "../core/resilience.js";
import type { Tool } from "../core/tool.js";

/** Ids are compared as text, so `1` and `"1"` are the same task. */
export interface Plan {
  /** At most 50. */
  readonly tasks: readonly {
    readonly id: string | number;
    readonly description: string;
    readonly dependsOn?: readonly (string | number)[];
    readonly estimatedSteps?: number;
    /** Defaults to "worker". */
    readonly role?: string;
  }[];
  /** What must be true in the end. Defaults to the goal itself. */
  readonly finalGoalCheck?: string;
}

export interface PlanRequest {
  readonly goal: string;
  readonly run: RunInfo;
  readonly signal: AbortSignal;
  /** Empty the first time. In a new plan, tasks may depend on these, which stay as they are. */
  readonly completed: readonly (Task & { readonly summary: string })[];
  /** Empty the first time. The new plan replaces these tasks, and those that had not started. */
  readonly failed: readonly (Task & { readonly setbacks: readonly string[] })[];
}

/** It is asked again if its process dies before the plan is stored, so it should have no effects. */
export type Planner = (request: PlanRequest) => Plan | Promise<Plan>;

/** An agent's settings, each defaulting to the team's. `instructions` follow the role's built-in prompt. */
export interface Role extends Partial<Omit<FixedAgent, "name" | "eraseFiles" | "program" | "roles" | "handoffs">> {
  /** Denies the role every call that is not a `read`. The orchestrator, critic and coordinator always are. */
  readonly readOnly?: boolean;
}

export interface TeamOptions<Output = unknown> {
  readonly name: string;
  readonly description?: string;
  /** For every role. */
  readonly instructions?: string;
  readonly model: Model;
  /** Takes the first attempt at tasks for which the plan expects few steps. */
  readonly lightModel?: Model;
  /** For every role. The other fallbacks are set role by role. */
  readonly fallback?: Pick<Fallback, "breaker" | "models">;
  /** The form of the coordinator's answer. */
  readonly output?: Agent<Output>["output"];
  /** The workers get all of them. The other roles get those that can read. */
  readonly tools?: readonly Tool[];
  /** Any other name adds a kind of worker, which the orchestrator chooses by its `description`. */
  readonly roles?: {
    readonly orchestrator?: Role;
    readonly worker?: Role;
    /** `false`: tasks are not reviewed. The final check stays. */
    readonly critic?: Role | false;
    readonly coordinator?: Role;
    readonly [name: string]: Role | false | undefined;
  };
  /** Takes the orchestrator's place. A fixed plan is never replanned. */
  readonly planner?: Plan | Planner;
  /** Tasks that run at once. Defaults to 4. */
  readonly concurrency?: number;
  /** New plans after a task has failed for good. Defaults to 2. */
  readonly maxReplans?: number;
  /** For each attempt, not counting waits for a person. Defaults to 30 minutes. */
  readonly taskTimeoutMs?: number;
  /** `tokenBudget` covers the whole run. The others hold for each member's run. */
  readonly limits?: Limits;
  /** Removes the files that a run left outside the store. Called for each of the team's runs in a session that is erased. */
  readonly eraseFiles?: Agent["eraseFiles"];
}
