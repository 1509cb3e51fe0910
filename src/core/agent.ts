import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { AgentHooks } from "./agent-hooks.js";
import { BREAKER, defineTool, SCHEMA } from "./define-tool.js";
import { TSManusError } from "./errors.js";
import type { RunInfo } from "./identity.js";
import type { AgentMemory } from "./memory.js";
import type { Model } from "./model.js";
import { checkOptions, is, type Shape } from "./options.js";
import type { Program, ProgramHost } from "./program.js";
import type { Fallback, Router } from "./resilience.js";
import type { InputSchema, JsonSchema, Tool, ToolDefinition } from "./tool.js";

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

export interface Agent<Output = unknown, Given = unknown> {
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
  /** Never set. It carries the type of a workflow's input. */
  readonly "~input"?: Given;
  /** @internal The absolute path of the folder in which the agent's tools work. */
  readonly folderOf?: (run: RunInfo) => string;
  /** @internal */
  readonly hooks?: AgentHooks;
  /** @internal Set where the runs are not the agent loop's. */
  readonly program?: ProgramSource;
}

/** @internal */
export interface ProgramSource {
  readonly kind: "team" | "workflow";
  /** The agents that its runs start as children. */
  readonly members: readonly Agent[];
  /** What a workflow takes in place of text. */
  readonly input?: InputSchema;
  /** `asAgent` is the definition's program as a plain agent. */
  create(asAgent: Program, host: ProgramHost): Program;
}

/** @internal */
export function isWorkflow({ program }: Agent): boolean {
  return program?.kind === "workflow";
}

/** @internal The agents that runs of this one may start as children. */
export function childAgentsOf({ program, tools = [] }: Agent): Agent[] {
  return [...(program?.members ?? []), ...tools.flatMap((tool) => tool.agent ?? [])];
}

export const LIMITS = is.lazy(() =>
  is.options<Limits>({
    maxSteps: is.atLeast(1),
    tokenBudget: is.atLeast(1),
    stepTimeoutMs: is.atLeast(1),
    modelIdleMs: is.atLeast(1),
    modelRetries: is.atLeast(0),
    maxRepeats: is.atLeast(2),
  }),
);

export const RATE_LIMIT = is.lazy(() =>
  is.options({ requestsPerMinute: is.atLeast(1), tokensPerMinute: is.atLeast(1) }),
);

/** What the runtime reads from a model. */
export const MODEL_TRAITS: Shape<Omit<Model, "generate" | "close">> = {
  id: is.text,
  contextWindow: is.atLeast(1),
  maxOutputTokens: is.atLeast(1),
  systemPrompt: is.text,
  prices: is.object,
  vision: is.flag,
  rateLimit: RATE_LIMIT,
  idleMs: is.atLeast(1),
};

export const MODEL = is.lazy(() =>
  is.instance('a model, such as one from "tsmanus/models"', ["generate"], MODEL_TRAITS),
);

export const TOOLS = is.listOf(is.object, "a list of tools");

const AGENT = is.lazy(() =>
  is.options<Agent>({
    name: is.required(is.filledText),
    description: is.text,
    instructions: is.text,
    model: is.required(MODEL),
    tools: TOOLS,
    limits: LIMITS,
    memory: is.instance('a memory, such as longTermMemory() from "tsmanus/memory"', ["close"]),
    parallelTools: is.flag,
    output: SCHEMA,
    lightModel: MODEL,
    route: is.func,
    fallback: is.options<Fallback>({
      breaker: BREAKER,
      models: is.listOf(MODEL),
      rules: is.func,
      earlierPlans: is.flag,
      handOver: is.flag,
    }),
    compaction: is.options({ maxTurns: is.atLeast(1), summariseAfterSteps: is.atLeast(1) }),
    toolSearch: is.either(
      is.oneOf(false),
      is.options({ above: is.atLeast(1), offer: is.atLeast(1), always: is.listOf(is.text, "a list of tools' names") }),
    ),
    citations: is.flag,
    eraseFiles: is.func,
    "~input": is.internal,
    folderOf: is.internal,
    hooks: is.internal,
    program: is.internal,
  }),
);

/** Checks an agent's definition. An agent holds no state, so any number of runs can share it. */
export function defineAgent<Output = unknown>(agent: Agent<Output>): Agent<Output> {
  const owner = typeof agent?.name === "string" ? `agent "${agent.name}"` : "an agent";
  checkOptions(owner, agent, AGENT);
  if (agent.route && !agent.lightModel)
    throw new TSManusError("invalid_config", `route of ${owner} needs a lightModel to choose.`);
  for (const tool of agent.tools ?? []) defineTool(tool as ToolDefinition);
  return agent;
}

/** Every model that the agent may call. */
export function modelsOf({ model, lightModel, fallback }: Agent): Model[] {
  return [model, lightModel ?? [], fallback?.models ?? []].flat();
}
