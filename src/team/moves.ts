import type { Move, Scene } from "../core/family/conductor.js";
import { filesOf, type PlanState } from "../core/family/plan.js";
import type { Planner } from "./api.js";
import { partialResults } from "./briefs.js";
import { conclude } from "./conclusion.js";
import type { Crew } from "./crew.js";
import { planByHost, planByOrchestrator, planningRuns } from "./planning.js";
import { Scheduler } from "./scheduling.js";

interface Rules {
  readonly crew: Crew;
  readonly planner: Planner | undefined;
  readonly concurrency: number;
  readonly maxReplans: number;
}

/** Plans, then takes the tasks as far as they go, and then concludes, plans again or gives up. */
export async function nextMove({ crew, planner, concurrency, maxReplans }: Rules, scene: Scene): Promise<Move> {
  const { plan, round } = scene;
  const makePlan = (): Promise<Move> => (planner ? planByHost(crew, scene, planner) : planByOrchestrator(crew, scene));
  if (!plan || (!planner && planningRuns(scene).length > 0)) return makePlan();
  const entries = await new Scheduler(crew, scene, plan).entries(concurrency);
  if (entries.length > 0 || plan.tasks.some(({ status }) => status === "running" || status === "waiting"))
    return { entries };
  if (plan.tasks.every(({ status }) => status === "completed")) return conclude(crew.coordinator, scene, plan);
  return round.replans >= maxReplans ? giveUp(plan) : makePlan();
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
