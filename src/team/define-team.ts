import { type Agent, defineAgent } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import { checkCounts, checkNames } from "../core/settings.js";
import type { Plan, Planner, TeamOptions } from "./api.js";
import { createMembers, type TeamMembers } from "./members.js";
import type { Decision, Snapshot } from "./orchestration.js";
import { teamProgram } from "./program.js";
import { readPlan } from "./read-plan.js";

const DEFAULT_CONCURRENCY = 4;
const DEFAULT_MAX_REPLANS = 2;

const SETTINGS: readonly (keyof TeamOptions)[] = [
  "name",
  "description",
  "instructions",
  "model",
  "lightModel",
  "fallback",
  "output",
  "tools",
  "roles",
  "planner",
  "concurrency",
  "maxReplans",
  "taskTimeoutMs",
  "limits",
  "eraseFiles",
];

/** An agent that plans a goal as tasks, runs them side by side as child runs, reviews them and writes one answer. */
export function defineTeam<Output = unknown>(options: TeamOptions<Output>): Agent<Output> {
  const { name, description, model, limits, eraseFiles } = options ?? {};
  const head = defineAgent<Output>({ name, description, model, limits, eraseFiles });
  const owner = `team "${name}"`;
  checkNames(owner, options, SETTINGS);
  const {
    planner: given,
    concurrency = DEFAULT_CONCURRENCY,
    maxReplans = DEFAULT_MAX_REPLANS,
    taskTimeoutMs,
  } = options;
  checkCounts(owner, { concurrency, taskTimeoutMs });
  checkCounts(owner, { maxReplans }, 0);
  checkNames(`the fallback of ${owner}`, options.fallback ?? {}, ["breaker", "models"]);
  if (!Array.isArray(options.tools ?? []))
    throw new TSManusError("invalid_config", `tools of ${owner} must be a list of tools.`);
  const members = createMembers(options);
  const isFixed = given !== undefined && typeof given !== "function";
  const planner = isFixed ? fixedPlanner(owner, members, given) : given;

  const rules = { members, planner, concurrency, maxReplans: isFixed ? 0 : maxReplans };
  // Loaded on first use, so that a program without teams does not pay for it.
  const next = async (snapshot: Snapshot): Promise<Decision> => (await import("./decide.js")).decide(rules, snapshot);
  const all = [members.orchestrator, ...members.workers.values(), members.critic, members.coordinator];
  return {
    ...head,
    program: teamProgram(
      all.flatMap((member) => member?.agent ?? []),
      next,
    ),
  };
}

function fixedPlanner(owner: string, { workers }: TeamMembers, given: Plan): Planner {
  const plan = readPlan(given, { roles: [...workers.keys()], completed: [] });
  if (typeof plan === "string") throw new TSManusError("invalid_config", `The plan of ${owner} is not valid. ${plan}`);
  return () => plan;
}
