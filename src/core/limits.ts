import type { Limits } from "./agent.js";

export type RunLimits = Limits & Required<Pick<Limits, "maxSteps" | "tokenBudget" | "modelRetries" | "maxRepeats">>;

/** A run's own limits come before its agent's, and those before the defaults. */
export function limitsOf(run: Limits, agent: Limits = {}): RunLimits {
  return {
    maxSteps: run.maxSteps ?? agent.maxSteps ?? 20,
    tokenBudget: run.tokenBudget ?? agent.tokenBudget ?? 1_000_000,
    modelRetries: run.modelRetries ?? agent.modelRetries ?? 2,
    maxRepeats: run.maxRepeats ?? agent.maxRepeats ?? 4,
    stepTimeoutMs: run.stepTimeoutMs ?? agent.stepTimeoutMs,
    modelIdleMs: run.modelIdleMs ?? agent.modelIdleMs,
  };
}

/** A child's tokens count toward its root's budget, so it has none of its own. */
export function limitsWithin({ parent }: { readonly parent?: object }, limits: RunLimits): RunLimits {
  return parent ? { ...limits, tokenBudget: Number.POSITIVE_INFINITY } : limits;
}
