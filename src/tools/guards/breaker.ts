import { CircuitBreaker, DEFAULT_BREAKER } from "../../core/circuit-breaker.js";
import type { Tool } from "../../core/tool.js";
import type { Guard } from "../execution.js";

/** Switches a failing tool off for one tenant. The model is not told the earlier errors, which may be about another user's data. */
export function breaker(): Guard {
  const byTool = new WeakMap<Tool, CircuitBreaker<string>>();
  return async (authorised, next) => {
    const { tool, host, record } = authorised;
    if (tool.breaker === false) return next(authorised);
    const { tenant } = host.info;
    if (byTool.get(tool)?.isOpen(tenant, tool.breaker)) {
      const { failures = DEFAULT_BREAKER.failures, pauseMs = DEFAULT_BREAKER.pauseMs } = tool.breaker ?? {};
      const cause = `${tool.name} is switched off for up to ${Math.ceil(pauseMs / 1000)} s, because it failed ${failures} times in a row`;
      return { status: "skipped", output: `Not run. ${cause}. Use another way, or say that it is unavailable.` };
    }
    const outcome = await next(authorised);
    const status = record.ran?.status;
    if (status === "error" || status === "unknown") {
      if (!byTool.has(tool)) byTool.set(tool, new CircuitBreaker(host.clock));
      byTool.get(tool)?.failed(tenant);
    } else if (status) {
      byTool.get(tool)?.succeeded(tenant);
    }
    return outcome;
  };
}
