import type { Clock } from "../../core/clock.js";
import type { RunInfo } from "../../core/identity.js";
import type { Ledger } from "../../core/ledger.js";
import { RunFailure } from "../../core/run-failure.js";
import type { Budget, Budgets } from "../../core/spending.js";
import { budgetsFor } from "./budgets.js";
import { calendarOf } from "./calendar.js";
import { accountOf, type CalledModel } from "./rows.js";
import { Totals } from "./totals.js";

/** Rejects with the run's failure unless the run may call this model now. */
export type SpendingCheck = (model: CalledModel) => Promise<void>;

interface UsedUp {
  readonly budget: Budget;
  readonly unit: "tokens" | "cost";
  readonly resetsAt: number;
}

/** Holds a runtime's runs to their budgets. */
export class SpendingGuard {
  readonly #budgets: Budgets;
  readonly #totals: Totals;
  readonly #clock: Clock;

  constructor(budgets: Budgets, ledger: Ledger, clock: Clock) {
    this.#budgets = budgets;
    this.#totals = new Totals(ledger);
    this.#clock = clock;
  }

  /** For one execution of the run. Its budgets are found at the first check. */
  checkFor(run: RunInfo): SpendingCheck {
    let budgets: readonly Budget[] | undefined;
    return async (model) => {
      budgets ??= await budgetsFor(this.#budgets, run);
      if (!model.prices && budgets.some(({ cost }) => Number.isFinite(cost))) throw unpriced(model);
      const found = await Promise.all(budgets.map((budget) => this.#usedUp(budget, run)));
      const [last] = found.filter((each) => each !== undefined).sort((a, b) => b.resetsAt - a.resetsAt);
      if (last) throw spendingLimit(last);
    };
  }

  async #usedUp(budget: Budget, run: RunInfo): Promise<UsedUp | undefined> {
    const now = this.#clock.now();
    const period = calendarOf(budget.timeZone).periodAt(now, budget.period);
    const scope = { tenant: run.tenant, account: budget.scope === "user" ? accountOf(run) : undefined };
    const { input, output, cost = 0 } = await this.#totals.spent(scope, period, now);
    const spent = { tokens: input + output, cost };
    const unit = (["tokens", "cost"] as const).find(
      (each) => spent[each] >= (budget[each] ?? Number.POSITIVE_INFINITY),
    );
    return unit && { budget, unit, resetsAt: period.to };
  }
}

function unpriced({ id }: CalledModel): RunFailure {
  const problem = `A budget in money applies, but the model ${id} has no prices, so it was not called`;
  const advice = "Give it prices, which may be 0, and resume the run";
  return new RunFailure("internal_error", `${problem}. ${advice}.`, "invalid_config");
}

/** The run's user reads this, so it has no figure of the tenant's. */
function spendingLimit({ budget, unit, resetsAt }: UsedUp): RunFailure {
  const { scope, period, timeZone } = budget;
  const owner = `The ${scope}'s ${period === "day" ? "daily" : "monthly"} budget`;
  const size = unit === "tokens" ? `of ${budget.tokens} tokens` : `of ${budget.cost} in money`;
  const kind = unit === "tokens" ? "of tokens" : "of money";
  const time = new Date(resetsAt).toISOString().replace(".000", "") + (timeZone ? ` (midnight in ${timeZone})` : "");
  return new RunFailure(
    "spending_limit",
    `${owner} ${scope === "user" ? size : kind} is used up. It resets at ${time}. Resume the run then.`,
  );
}
