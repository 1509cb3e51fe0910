// The build puts this file into the chunk that every entry loads first.
import "./packaging/require-shim.js";

import { assembleRuntime } from "./host/assemble.js";
import type { Runtime, RuntimeOptions } from "./runtime/api.js";
import { DEFAULT_STORE_PATH, sqliteStore } from "./stores/sqlite/store.js";

export { type Agent, defineAgent, type Limits } from "./core/agent.js";
export type { Clock } from "./core/clock.js";
export { defineTool } from "./core/define-tool.js";
export { type ErrorCode, TSManusError } from "./core/errors.js";
export type { RunEvent } from "./core/events.js";
export type { Extension, ModelCall, ToolInvocation, ToolOutcome } from "./core/extension.js";
export type { Identity, RunInfo } from "./core/identity.js";
export type { ImagePart, Input, Message } from "./core/messages.js";
export type { Model, ModelReply, ModelRequest } from "./core/model.js";
export type { Notice, Notify, UndeliveredNotice } from "./core/notices.js";
export type { Policy } from "./core/policy.js";
export type { Answer, Request } from "./core/requests.js";
export type { Fallback, Router } from "./core/resilience.js";
export type { RunResult, RunSummary } from "./core/result.js";
export type { Schedule, ScheduleOptions } from "./core/schedules.js";
export type { Budget, Budgets, UsageQuery, UsageReport } from "./core/spending.js";
export type { Store } from "./core/store.js";
export type { Services, StateKey, Tool, ToolContext } from "./core/tool.js";
export type { Usage } from "./core/usage.js";
export type { RunWait } from "./core/waits.js";
export type {
  RunHandle,
  Runtime,
  RuntimeOptions,
  RuntimeView,
  SignalOptions,
  SignalReceipt,
  StartOptions,
} from "./runtime/api.js";
export type { Plan, Planner, Role, TeamOptions } from "./team/api.js";
export { defineTeam } from "./team/define-team.js";
export { agentTool } from "./tools/agent-tool.js";
export type { Flow, WorkflowOptions } from "./workflow/api.js";
export { defineWorkflow } from "./workflow/define-workflow.js";
export { StepError } from "./workflow/step-error.js";

/** Checks the agents and the policy, and opens the store. One runtime serves any number of runs and tenants. */
export function createRuntime(options: RuntimeOptions): Runtime {
  return assembleRuntime(options, () => sqliteStore(DEFAULT_STORE_PATH));
}
