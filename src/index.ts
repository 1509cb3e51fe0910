// The build puts this file into the chunk that every entry loads first.
import "./packaging/require-shim.js";

import { assembleRuntime } from "./host/assemble.js";
import type { Runtime, RuntimeOptions } from "./runtime/api.js";
import { DEFAULT_STORE_PATH, sqliteStore } from "./stores/sqlite/store.js";

export { type Agent, defineAgent, type FixedAgent, type Limits, type PerRun } from "./core/agent.js";
export type { Clock } from "./core/clock.js";
export { defineTool } from "./core/define-tool.js";
export { type ErrorCode, TSManusError } from "./core/errors.js";
export type { LiveEvent, RunEvent, StoredEvent } from "./core/events.js";
export type { Extension, ModelCall, ToolInvocation, ToolOutcome } from "./core/extension.js";
export type { Context, Identity, RunInfo } from "./core/identity.js";
export type { Json, JsonObject } from "./core/json.js";
export type {
  AssistantMessage,
  HistoryMessage,
  ImagePart,
  Input,
  Message,
  Part,
  TextPart,
  ToolCall,
  ToolMessage,
  UserMessage,
} from "./core/messages.js";
export type { Model, ModelReply, ModelRequest, ToolSpec } from "./core/model.js";
export type { Notice, Notify, UndeliveredNotice } from "./core/notices.js";
export type { AnswerAttempt, Policy, PolicyCall, PolicyDecision, Verdict } from "./core/policy.js";
export type { RedactionRule } from "./core/redaction.js";
export type { Answer, ApprovalAnswer, Decision, OutcomeAnswer, QuestionAnswer, Request } from "./core/requests.js";
export type { Degraded, Fallback, Outage, RouteRequest, Router } from "./core/resilience.js";
export type {
  Conflict,
  FailureReason,
  RunError,
  RunResult,
  RunStatus,
  RunSummary,
  VoidedApproval,
} from "./core/result.js";
export type { Schedule, ScheduleOptions } from "./core/schedules.js";
export type { Source } from "./core/sources.js";
export type { Budget, Budgets, UsageQuery, UsageReport, UsageRow } from "./core/spending.js";
export type { Store } from "./core/store.js";
export type {
  ApprovalContext,
  Directive,
  Effect,
  Services,
  Settlement,
  StateKey,
  Tool,
  ToolContext,
  ToolDefinition,
  WorkingMemory,
} from "./core/tool.js";
export type { Prices, Usage } from "./core/usage.js";
export type { RunWait } from "./core/waits.js";
export type {
  AgentDescription,
  DataScope,
  DecisionFilter,
  Erased,
  Forked,
  ListedDecision,
  ListedRequest,
  ListedSession,
  Recovery,
  RequestFilter,
  RequestStatus,
  RunFilter,
  RunHandle,
  Runtime,
  RuntimeOptions,
  RuntimeView,
  SeenPrompt,
  SessionFilter,
  SessionMatch,
  SignalOptions,
  SignalReceipt,
  StartOptions,
} from "./runtime/api.js";
export type { Plan, Planner, Role, TeamOptions } from "./team/api.js";
export { defineTeam } from "./team/define-team.js";
export { agentTool } from "./tools/agent-tool.js";
export type { Flow, StepContext, WorkflowOptions } from "./workflow/api.js";
export { defineWorkflow } from "./workflow/define-workflow.js";
export { StepError } from "./workflow/step-error.js";

/** Checks the agents and the policy, and opens the store. One runtime serves any number of runs and tenants. */
export function createRuntime(options: RuntimeOptions): Runtime {
  return assembleRuntime(options, () => sqliteStore(DEFAULT_STORE_PATH));
}
