import { systemClock } from "../../core/clock.js";
import type { Tool } from "../../core/tool.js";
import type { Guard } from "../execution.js";

const MAX_TENANTS = 10_000;

interface Streak {
  readonly failures: number;
  /** The tool is off until then, once `failures` has reached the limit. */
  until: number;
}

/**
 * Switches a failing tool off for one tenant. After the pause one call tries it, and a success switches it on.
 * The model is not told the earlier errors, which may be about another user's data.
 */
export function breaker(): Guard {
  const streaksByTool = new Map<Tool, Map<string, Streak>>();
  return async (authorised, next) => {
    const { tool, host, record } = authorised;
    if (tool.breaker === false) return next(authorised);
    const { failures: limit = 5, pauseMs = 30_000 } = tool.breaker ?? {};
    const { tenant } = host.info;
    const streak = streaksByTool.get(tool)?.get(tenant);
    if (streak && streak.failures >= limit) {
      if (systemClock.monotonic() < streak.until) {
        const cause = `${tool.name} is switched off for up to ${Math.ceil(pauseMs / 1000)} s, because it failed ${limit} times in a row`;
        return { status: "skipped", output: `Not run. ${cause}. Use another way, or say that it is unavailable.` };
      }
      streak.until = systemClock.monotonic() + pauseMs;
    }
    const outcome = await next(authorised);
    const status = record.ran?.status;
    if (status === "error" || status === "unknown") {
      const streaks = streaksByTool.get(tool) ?? new Map<string, Streak>();
      streaks.set(tenant, { failures: (streaks.get(tenant)?.failures ?? 0) + 1, until: systemClock.monotonic() + pauseMs });
      if (streaks.size > MAX_TENANTS) streaks.delete(streaks.keys().next().value as string);
      streaksByTool.set(tool, streaks);
    } else if (status) {
      streaksByTool.get(tool)?.delete(tenant);
    }
    return outcome;
  };
}
