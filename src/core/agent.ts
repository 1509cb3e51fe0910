import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { AgentHooks } from "./agent-hooks.js";
import { defineTool } from "./define-tool.js";
import { TSManusError } from "./errors.js";
import type { RunInfo } from "./identity.js";
import { isRecord } from "./json.js";
import type { AgentMemory } from "./memory.js";
import type { Model } from "./model.js";
import type { Program } from "./program.js";
import type { Fallback, Router } from "./resilience.js";
import { checkCounts, checkNames } from "./settings.js";
import type { JsonSchema, Tool, ToolDefinition } from "./tool.js";

export interface Limits {
  /** Model replies in a run. Defaults to 20. */
  readonly maxSteps?: number;
  /** Input and output tokens in a run. Defaults to 1,000,000. */
  readonly tokenBudget?: number;
  /** One model call and its tool calls together. No limit by default. */
  readonly stepTimeoutMs?: number;
  /** The wait for each chunk of a reply. Defaults to 120 seconds for the first and 60 for the others. */
  readonly modelIdleMs?: number;
  /** Further attempts after a model error that can pass. Defaults to 2. */
  readonly modelRetries?: number;
  /** Identical turns in a row that end the run. The one before warns the model. Defaults to 4. */
  readonly maxRepeats?: number;
}

export interface Agent<Output = unknown> {
  /** Stored with each run, so that another process finds the agent again. */
  readonly name: string;
  /** What the agent is for, in a sentence. For people, and for other agents that may hand work to it. */
  readonly description?: string;
  readonly instructions?: string;
  readonly model: Model;
  readonly tools?: readonly Tool[];
  readonly limits?: Limits;
  /** Long-term memory, from `tsmanus/memory`. Agents may share one. */
  readonly memory?: AgentMemory;
  /** `false` runs every call alone, reads too. */
  readonly parallelTools?: boolean;
  /** The answer's form, as a tool's input is given. The result then has `output`, which must survive JSON. */
  readonly output?: StandardSchemaV1<unknown, Output> | JsonSchema;
  /** Writes the summaries of long sessions, and takes the steps of simple tasks. */
  readonly lightModel?: Model;
  /** Chooses between `lightModel` and `model` at each step. */
  readonly route?: Router;
  /** What to do when the model is down. Without it the run fails, and can be resumed. */
  readonly fallback?: Fallback;
  readonly compaction?: {
    /** The most turns that a prompt holds. By default only tokens count. */
    readonly maxTurns?: number;
    /** A run of at least this many steps ends with a summary, so that the session's next run starts small. */
    readonly summariseAfterSteps?: number;
  };
  /** With more than `above` (20) tools, a session starts with `offer` (12) of them, `find_tools` included, and those named in `always`. */
  readonly toolSearch?:
    | false
    | { readonly above?: number; readonly offer?: number; readonly always?: readonly string[] };
  /** The model cites tool results, and the runtime checks each citation. */
  readonly citations?: boolean;
  /** Removes the files that a run left outside the store. Called for each run of a session that is erased. */
  readonly eraseFiles?: (run: RunInfo) => Promise<void>;
  /** @internal The absolute path of the folder in which the agent's tools work. */
  readonly folderOf?: (run: RunInfo) => string;
  /** @internal */
  readonly hooks?: AgentHooks;
  /** @internal Set where the runs are not the agent loop's. */
  readonly program?: ProgramSource;
}

/** @internal */
export interface ProgramSource {
  readonly kind: "team";
  /** The agents that its runs start as children. */
  readonly members: readonly Agent[];
  /** `asAgent` is the definition's program as a plain agent. `programOf` works once all programs are made. */
  create(asAgent: Program, programOf: (name: string) => Program | undefined): Program;
}

/** The agents that runs of this one may start as children. */
export function childAgentsOf({ program, tools = [] }: Agent): Agent[] {
  return [...(program?.members ?? []), ...tools.flatMap((tool) => tool.agent ?? [])];
}

const LIMITS: readonly (keyof Limits)[] = [
  "maxSteps",
  "tokenBudget",
  "stepTimeoutMs",
  "modelIdleMs",
  "modelRetries",
  "maxRepeats",
];

const SETTINGS: readonly (keyof Agent)[] = [
  "name",
  "description",
  "instructions",
  "model",
  "tools",
  "limits",
  "memory",
  "parallelTools",
  "output",
  "lightModel",
  "route",
  "fallback",
  "compaction",
  "toolSearch",
  "citations",
  "eraseFiles",
  "folderOf",
  "hooks",
  "program",
];

export function checkLimits(limits: Limits): void {
  checkNames("limits", limits, LIMITS);
  const { modelRetries, maxRepeats, ...others } = limits;
  checkCounts("limits", others);
  checkCounts("limits", { modelRetries }, 0);
  checkCounts("limits", { maxRepeats }, 2);
}

/** Checks an agent's definition. An agent holds no state, so any number of runs can share it. */
export function defineAgent<Output = unknown>(agent: Agent<Output>): Agent<Output> {
  if (typeof agent?.name !== "string" || !agent.name)
    throw new TSManusError("invalid_config", "An agent needs a name.");
  const owner = `agent "${agent.name}"`;
  checkNames(owner, agent, SETTINGS);
  checkNames("compaction", agent.compaction ?? {}, ["maxTurns", "summariseAfterSteps"]);
  checkNames("toolSearch", agent.toolSearch || {}, ["above", "offer", "always"]);
  const { always = [], ...counts } = agent.toolSearch || {};
  checkCounts(owner, { ...agent.compaction, ...counts });
  if (!Array.isArray(always) || !always.every((name) => typeof name === "string")) {
    throw new TSManusError("invalid_config", `toolSearch.always of ${owner} must list names of its tools.`);
  }
  checkModels(agent, owner);
  if (agent.output !== undefined && !isRecord(agent.output) && typeof agent.output !== "function") {
    throw new TSManusError("invalid_config", `output of ${owner} must be a schema, such as z.object({}).`);
  }
  for (const tool of agent.tools ?? []) defineTool(tool as ToolDefinition);
  checkLimits(agent.limits ?? {});
  return agent;
}

/** Every model that the agent may call. */
export function modelsOf({ model, lightModel, fallback }: Agent): Model[] {
  return [model, lightModel ?? [], fallback?.models ?? []].flat();
}

function checkModels(agent: Agent, owner: string): void {
  const { lightModel, route, fallback = {} } = agent;
  checkNames("fallback", fallback, ["breaker", "models", "rules", "earlierPlans", "handOver"]);
  checkNames("fallback.breaker", fallback.breaker || {}, ["failures", "pauseMs"]);
  checkCounts(owner, { ...(fallback.breaker || {}) });
  for (const model of modelsOf(agent)) {
    if (typeof model?.generate !== "function") {
      throw new TSManusError(
        "invalid_config",
        `Agent "${agent.name}" needs a model, such as one from "tsmanus/models".`,
      );
    }
    checkNames("rateLimit", model.rateLimit ?? {}, ["requestsPerMinute", "tokensPerMinute"]);
    checkCounts(model.id, { ...model.rateLimit });
  }
  if ([route, fallback.rules].some((hook) => hook !== undefined && typeof hook !== "function")) {
    throw new TSManusError("invalid_config", `route and fallback.rules of ${owner} must be functions.`);
  }
  if (route && !lightModel) throw new TSManusError("invalid_config", `route of ${owner} needs a lightModel to choose.`);
}
