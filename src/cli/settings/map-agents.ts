import { type Agent, fixedToolsOf, isWorkflow, mapHandoffs, type ProgramSource } from "../../core/agent.js";

/**
 * Applies `change` to the agents, their members, their hand-offs and the agents that are their tools. An agent that a workflow has not
 * listed is changed when a run first asks for it. One that is in two places stays one.
 */
export function mapAgents(agents: readonly Agent[], change: (agent: Agent) => Agent): Agent[] {
  const known = new WeakMap<Agent, Agent>();
  const visit = (agent: Agent): Agent => {
    const changed = known.get(agent) ?? mapHandoffs(withParts(change(agent)), visit);
    known.set(agent, changed);
    return changed;
  };
  const withParts = (agent: Agent): Agent => {
    const { program } = agent;
    if (program && isWorkflow(agent)) {
      const create: ProgramSource["create"] = (asAgent, host) =>
        program.create(asAgent, { ...host, include: (unlisted) => host.include(visit(unlisted)) });
      return { ...agent, program: { ...program, members: program.members.map(visit), create } };
    }
    // Tools of the wrong type stay, for the runtime to refuse.
    const tools = Array.isArray(agent.tools) ? fixedToolsOf(agent) : [];
    const parts = [...(program?.members ?? []), ...tools.flatMap((tool) => tool?.agent ?? [])];
    if (parts.every((part) => visit(part) === part)) return agent;
    if (program) return { ...agent, program: { ...program, members: program.members.map(visit) } };
    return { ...agent, tools: tools.map((tool) => (tool?.agent ? { ...tool, agent: visit(tool.agent) } : tool)) };
  };
  return agents.map(visit);
}
