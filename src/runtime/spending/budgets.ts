import { messageOf } from "../../core/errors.js";
import type { RunInfo } from "../../core/identity.js";
import { checkOptions, is, type Schema } from "../../core/options.js";
import { RunFailure } from "../../core/run-failure.js";
import type { Budget, Budgets } from "../../core/spending.js";
import { TIME_ZONE } from "./calendar.js";

export const BUDGET_LIST: Schema = is.lazy(() =>
  is.listOf(
    is.all(
      is.options<Budget>({
        scope: is.required(is.oneOf("tenant", "user")),
        period: is.required(is.oneOf("day", "month")),
        timeZone: TIME_ZONE,
        tokens: is.atLeast(0),
        cost: is.atLeast(0),
      }),
      is.such<Budget>("a budget with tokens, cost or both", ({ tokens, cost }) => (tokens ?? cost) !== undefined),
    ),
    "a list of budgets",
  ),
);

const RESULT: Schema = is.lazy(() => is.options({ result: is.required(BUDGET_LIST) }));

/** A function that throws, or gives anything but a list of budgets, fails the run. */
export async function budgetsFor(budgets: Budgets, run: RunInfo): Promise<readonly Budget[]> {
  if (typeof budgets !== "function") return budgets;
  try {
    const result = await budgets(run);
    checkOptions("budgets(run)", { result }, RESULT);
    return result;
  } catch (cause) {
    const problem = "The run's budgets could not be found, so no model was called";
    throw new RunFailure("internal_error", `${problem}: ${messageOf(cause)}`);
  }
}
