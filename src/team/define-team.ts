import { type Agent, defineAgent } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import type { Move, Scene } from "../core/family/conductor.js";
import { filesOf, type PlanState } from "../core/family/plan.js";
import { checkCounts, checkNames } from "../core/settings.js";
import type { Plan, Planner, TeamOptions } from "./api.js";
import { partialResults } from "./briefs.js";
import { conclude } from "./conclusion.js";
import { assembleCrew, type Crew } from "./crew.js";
import { planByHost, planByOrchestrator, planningRuns } from "./planning.js";
import { readPlan } from "./read-plan.js";
import { Scheduler } from "./scheduling.js";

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
  const crew = assembleCrew(options);
  const isFixed = given !== undefined && typeof given !== "function";
  const planner = isFixed ? fixedPlanner(owner, crew, given) : given;

  async function next(scene: Scene): Promise<Move> {
    const { plan, round } = scene;
    const makePlan = (): Promise<Move> =>
      planner ? planByHost(crew, scene, planner) : planByOrchestrator(crew, scene);
    if (!plan || (!planner && planningRuns(scene).length > 0)) return makePlan();
    const entries = await new Scheduler(crew, scene, plan).entries(concurrency);
    if (entries.length > 0 || plan.tasks.some(({ status }) => status === "running" || status === "waiting"))
      return { entries };
    if (plan.tasks.every(({ status }) => status === "completed")) return conclude(crew.coordinator, scene, plan);
    return isFixed || round.replans >= maxReplans ? giveUp(plan) : makePlan();
  }

  const members = [crew.orchestrator, ...crew.workers.values(), crew.critic, crew.coordinator];
  return { ...head, conductor: { members: members.flatMap((member) => member?.agent ?? []), next } };
}

function fixedPlanner(owner: string, { workers }: Crew, given: Plan): Planner {
  const plan = readPlan(given, { roles: [...workers.keys()], completed: [] });
  if (typeof plan === "string") throw new TSManusError("invalid_config", `The plan of ${owner} is not valid. ${plan}`);
  return () => plan;
}

function giveUp(plan: PlanState): Move {
  const failed = plan.tasks.flatMap(({ id, status, setbacks }) =>
    status === "failed" ? `Task "${id}" failed. ${setbacks.at(-1)}` : [],
  );
  const heldUp = plan.tasks.flatMap(({ id, status }) => (status === "pending" ? `"${id}"` : []));
  const message = [...failed, ...(heldUp.length > 0 ? [`Not started: ${heldUp.join(", ")}.`] : [])].join("\n");
  const failure = { reason: "task_failed", code: "task_failed", message } as const;
  return { entries: [], finale: { text: partialResults(plan), files: filesOf(plan), failure } };
}
