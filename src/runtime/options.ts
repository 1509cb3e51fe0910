import type { Clock } from "../core/clock.js";
import type { Extension } from "../core/extension.js";
import { checkOptions, is, type Shape, unknownOption } from "../core/options.js";
import type { Policy } from "../core/policy.js";
import { similarity } from "../core/similarity.js";
import type { RuntimeOptions } from "./api.js";
import { BUDGET_LIST } from "./spending/budgets.js";
import { ledgerOf } from "./spending/rows.js";
import type { WakeLimits } from "./wake-limit.js";

const EXTENSION: Shape<Extension> = {
  name: is.text,
  tools: is.listOf(is.object),
  wrapModel: is.func,
  wrapTool: is.func,
  onEvent: is.func,
  traceparent: is.func,
  onDrive: is.func,
  close: is.func,
};
const CLOCK: readonly (keyof Clock)[] = ["now", "monotonic", "setTimer"];

const RUNTIME = is.lazy(() => {
  const names = is.listOf(is.text, "a list of names");
  const pattern = is.such(
    "a RegExp or a string that is not empty",
    (value) => value instanceof RegExp || (typeof value === "string" && value),
  );
  const rule = is.options({ pattern: is.required(pattern), replacement: is.text, maxLength: is.atLeast(1) });
  return is.options<RuntimeOptions & { server: unknown }>({
    agents: is.required(is.listOf(is.object, "a list of agents")),
    store: is.instance('a store, such as sqliteStore(path) from "tsmanus/sqlite"', ["append"]),
    queue: is.instance('a queue, such as bullQueue(url) from "tsmanus/worker"', ["join"]),
    policy: is.options<Policy>(
      {
        allowTools: names,
        grantExec: is.either(is.flag, names),
        check: is.func,
        mayAnswer: is.func,
        selfApproval: is.flag,
        approvalTtlMs: is.atLeast(1),
      },
      "an object, such as { check(call) { ... } }",
    ),
    budgets: is.either(BUDGET_LIST, is.func),
    extensions: is.listOf(
      is.instance('an object. For names of modules, use loadExtensions from "tsmanus/toolkit"', [], EXTENSION),
    ),
    services: is.object,
    redact: is.listOf(is.either(pattern, rule)),
    leaseMs: is.atLeast(1),
    recover: is.either(is.flag, is.options<WakeLimits>({ maxRuns: is.atLeast(1), maxRunsPerTenant: is.atLeast(1) })),
    notify: is.func,
    clock: is.instance('a clock with now, monotonic and setTimer, such as fakeClock() from "tsmanus/testing"', CLOCK),
    // It belongs to the command, whose config file a host may pass in whole.
    server: is.internal,
  });
});

export function checkRuntimeOptions(options: RuntimeOptions): void {
  checkOptions("createRuntime", options, RUNTIME);
  if (options.budgets && options.store) ledgerOf(options.store, "budgets");
  for (const extension of options.extensions ?? []) {
    const stray = misspeltHook(extension);
    if (stray) throw unknownOption(stray, `extension "${extension.name}"`, Object.keys(EXTENSION));
  }
}

/**
 * An extension may have state and helpers of its own. So only a function or a tool is refused, and only under a name
 * that is close to one that the extension lacks or, outside a class, that has the form of a hook's.
 */
function misspeltHook(extension: Extension): string | undefined {
  const lacking = Object.keys(EXTENSION).filter((name) => !(name in extension));
  const isPlain = Object.getPrototypeOf(extension) === Object.prototype;
  const hookForm = isPlain ? /^(wrap|on|before|after)[A-Z]/ : /^wrap(Model|Tool)Call$/;
  for (let holder = extension; holder && holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
      if (key in EXTENSION || key === "clone") continue;
      const isNear = (name: string): boolean => lacking.includes(name) && similarity(key, name) >= 0.75;
      if (typeof value === "function" && (hookForm.test(key) || lacking.some(isNear))) return key;
      if (isNear("tools") && [value].flat()[0]?.execute) return key;
    }
  }
  return undefined;
}
