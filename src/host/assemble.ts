import { createPrograms } from "../agent/programs.js";
import type { Agent } from "../core/agent.js";
import type { Store } from "../core/store.js";
import type { Runtime, RuntimeOptions } from "../runtime/api.js";
import { checkRuntimeOptions } from "../runtime/options.js";
import { startRuntime } from "../runtime/runtime.js";

/**
 * Joins the runtime and the agents. `openStore` is called only if the options name no store and are valid.
 * Runs of `unlisted` go on, but cannot be started.
 */
export function assembleRuntime(
  options: RuntimeOptions,
  openStore: () => Store,
  unlisted: readonly Agent[] = [],
): Runtime {
  checkRuntimeOptions(options);
  const all = { ...options, agents: [...options.agents, ...unlisted] };
  return startRuntime(options, { openStore, createPrograms: (store) => createPrograms(all, store) });
}
