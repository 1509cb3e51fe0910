import type { Agent } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import type { Identity } from "../core/identity.js";
import { checkCounts, checkNames } from "../core/settings.js";
import type { Store } from "../core/store.js";
import { callerOf, HOST } from "./access.js";
import type { Erased, RecoverOptions, Recovery, RunHandle, Runtime, RuntimeOptions, RuntimeView } from "./api.js";
import { Engine } from "./engine.js";
import { prune } from "./retention.js";
import { recoverAll } from "./takeover.js";
import { createView, handleOf } from "./view.js";

const DEFAULT_CLOSE_MS = 10_000;
const DEFAULT_CONCURRENCY = 50;

/** `openDefaultStore` is called only if the options name no store and are valid. Runs of `unlisted` go on, but cannot be started. */
export function assembleRuntime(
  options: RuntimeOptions,
  openDefaultStore: () => Store,
  unlisted?: readonly Agent[],
): Runtime {
  checkOptions(options);
  const engine = new Engine({ ...options, unlisted }, openDefaultStore);
  return {
    ...createView(engine, HOST),

    as(identity: Identity): RuntimeView {
      return createView(engine, callerOf(identity));
    },

    async recover(options: RecoverOptions = {}): Promise<Recovery> {
      engine.checkOpen();
      const { admit = (_, resume) => resume() }: RecoverOptions = options;
      const resumed: RunHandle[] = [];
      const skipped = await recoverAll(engine, (record, take) =>
        admit(record.summary, async () => {
          if (!(await take())) return undefined;
          resumed.push(handleOf(engine, HOST, record, true));
          return resumed.at(-1);
        }),
      );
      return { resumed, skipped };
    },

    async work(options: { concurrency?: number } = {}): Promise<void> {
      engine.checkOpen();
      checkNames("work", options, ["concurrency"]);
      checkCounts("work", options);
      if (!engine.fleet) throw new TSManusError("invalid_config", "work needs createRuntime({ queue }).");
      await engine.fleet.work(Math.floor(options.concurrency ?? DEFAULT_CONCURRENCY));
    },

    prune(ages: Parameters<Runtime["prune"]>[0]): Promise<Erased> {
      return prune(engine, ages);
    },

    async close({ timeoutMs = DEFAULT_CLOSE_MS } = {}): Promise<void> {
      checkCounts("close", { timeoutMs }, 0);
      await engine.close(timeoutMs);
    },
  };
}

export function checkOptions(options: RuntimeOptions): void {
  if (!Array.isArray(options?.agents))
    throw new TSManusError("invalid_config", "createRuntime needs { agents: [...] }.");
  const { store, queue, policy = {}, extensions = [], redact = [], leaseMs } = options;
  // `server` belongs to the command, whose config file a host may pass in whole.
  checkNames("createRuntime", options, [
    "agents",
    "store",
    "queue",
    "policy",
    "extensions",
    "services",
    "redact",
    "leaseMs",
    "server",
  ]);
  if (typeof policy !== "object")
    throw new TSManusError("invalid_config", "policy must be an object, such as { check(call) { ... } }.");
  checkNames("policy", policy, ["allowTools", "grantExec", "check", "mayAnswer", "selfApproval", "approvalTtlMs"]);
  checkCounts("createRuntime", { leaseMs, approvalTtlMs: policy.approvalTtlMs });
  const { allowTools = [], grantExec = [] } = policy;
  const lists = { extensions, redact, allowTools, grantExec: typeof grantExec === "boolean" ? [] : grantExec };
  for (const [name, list] of Object.entries(lists)) {
    if (!Array.isArray(list)) throw new TSManusError("invalid_config", `${name} must be a list.`);
  }
  if (extensions.some((each) => typeof each !== "object" || Array.isArray(each))) {
    const advice = 'For names of modules, use loadExtensions from "tsmanus/toolkit".';
    throw new TSManusError("invalid_config", `Each extension must be an object. ${advice}`);
  }
  if (queue !== undefined && typeof queue?.wake !== "function") {
    throw new TSManusError("invalid_config", 'queue must be a queue, such as bullQueue(url) from "tsmanus/worker".');
  }
  if (store !== undefined && typeof store?.append !== "function") {
    throw new TSManusError("invalid_config", 'store must be a store, such as sqliteStore(path) from "tsmanus/sqlite".');
  }
}
