import { TSManusError } from "../core/errors.js";
import { checkCounts, checkNames } from "../core/settings.js";
import type { RuntimeOptions } from "./api.js";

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
    "clock",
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
  if (queue !== undefined && typeof queue?.join !== "function") {
    throw new TSManusError("invalid_config", 'queue must be a queue, such as bullQueue(url) from "tsmanus/worker".');
  }
  if (store !== undefined && typeof store?.append !== "function") {
    throw new TSManusError("invalid_config", 'store must be a store, such as sqliteStore(path) from "tsmanus/sqlite".');
  }
}
