import { type Agent, childAgentsOf, defineAgent } from "../core/agent.js";
import { CircuitBreaker } from "../core/circuit-breaker.js";
import { type Clock, systemClock } from "../core/clock.js";
import { defineTool } from "../core/define-tool.js";
import { TSManusError } from "../core/errors.js";
import type { Extension } from "../core/extension.js";
import type { AgentMemory } from "../core/memory.js";
import type { Policy } from "../core/policy.js";
import type { Program, ProgramHost } from "../core/program.js";
import type { Store } from "../core/store.js";
import type { Services, ToolDefinition } from "../core/tool.js";
import { createGuards } from "../tools/guards/index.js";
import { runSingleCall } from "../tools/single-call.js";
import type { PreparedAgent } from "./feature.js";
import { prepareAgent, type Shared } from "./prepare.js";
import { agentProgram } from "./program.js";

export interface ProgramOptions {
  readonly agents: readonly Agent[];
  readonly extensions?: readonly Extension[];
  readonly policy?: Policy;
  readonly services?: Services;
  readonly clock?: Clock;
  readonly queue?: object;
}

/** `store` is called only where an agent needs it. */
export function sharedBy(options: ProgramOptions, store: () => Store): Shared {
  const { extensions = [], policy = {}, services = {}, clock = systemClock } = options;
  const middleware = extensions.flatMap((each) => each.wrapTool?.bind(each) ?? []);
  return {
    store,
    extensionTools: extensions.flatMap((each) => each.tools ?? []),
    modelMiddleware: extensions.flatMap((each) => each.wrapModel?.bind(each) ?? []),
    modelBreaker: new CircuitBreaker(clock),
    calls: { policy, services, guards: createGuards(), middleware },
  };
}

/** By name: the `known` agents, the given ones, then all that their runs can start. */
export function prepareAgents(
  agents: readonly Agent[],
  shared: Shared,
  known: ReadonlyMap<string, PreparedAgent> = new Map(),
): Map<string, PreparedAgent> {
  for (const tool of shared.extensionTools) defineTool(tool as ToolDefinition);
  const prepared = new Map(known);
  const memories = new Map<AgentMemory | undefined, AgentMemory | undefined>(
    [...known.values()].map(({ definition, memory }) => [definition.memory, memory]),
  );
  const all = new Set(agents);
  for (const definition of all) {
    const { name, memory } = defineAgent(definition);
    if (known.get(name)?.definition === definition) continue;
    if (prepared.has(name)) throw new TSManusError("invalid_config", `Two agents are named "${name}". Rename one.`);
    if (memory && !memories.has(memory)) memories.set(memory, memory.forStore?.(shared.store()) ?? memory);
    prepared.set(name, prepareAgent(definition, memory && memories.get(memory), shared));
    for (const child of childAgentsOf(definition)) all.add(child);
    for (const { agent } of shared.extensionTools) if (agent) all.add(agent);
  }
  return prepared;
}

export function programOf(agent: PreparedAgent, others: Pick<ProgramHost, "programOf" | "include">): Program {
  const plain = agentProgram(agent);
  const { calls } = agent;
  const runCall: ProgramHost["runCall"] = (context, call, tool) => runSingleCall(calls, context, call, tool);
  return agent.definition.program?.create(plain, { ...others, services: calls.services, runCall }) ?? plain;
}

/** The map grows when a workflow starts an agent that it had not listed. */
export function createPrograms(options: ProgramOptions, store: () => Store): Map<string, Program> {
  const shared = sharedBy(options, store);
  const programs = new Map<string, Program>();
  let prepared = new Map<string, PreparedAgent>();

  function add(agents: readonly Agent[]): void {
    prepared = prepareAgents(agents, shared, prepared);
    for (const [name, agent] of prepared) {
      if (!programs.has(name))
        programs.set(name, programOf(agent, { programOf: (other) => programs.get(other), include }));
    }
  }

  function include(agent: Agent): void {
    if (prepared.get(agent.name)?.definition === agent) return;
    if (options.queue) {
      const problem = `On a queue any worker may have to run "${agent.name}"`;
      throw new TSManusError("invalid_config", `${problem}. List it in the workflow's agents.`);
    }
    add([agent]);
  }

  add(options.agents);
  return programs;
}
