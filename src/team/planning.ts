import { messageOf } from "../core/errors.js";
import type { Child } from "../core/family/children.js";
import type { Finale, Move, Scene } from "../core/family/conductor.js";
import type { Task } from "../core/family/entries.js";
import { cancelTasks, filesOf, type TaskState } from "../core/family/plan.js";
import { timerMs } from "../core/settings.js";
import type { Planner } from "./api.js";
import { goalOf, partialResults, planBrief } from "./briefs.js";
import { type Crew, hire } from "./crew.js";
import { jsonIn } from "./hand-ins.js";
import { type CheckedPlan, mergePlan, type PlanFrame, readPlan } from "./read-plan.js";

const MAX_PLANNING_RUNS = 3;

/** The orchestrator's runs for the plan that is being made. */
export function planningRuns({ children, round }: Scene): Child[] {
  return children.slice(round.firstChild).filter(({ started }) => started.duty === "plan");
}

export async function planByOrchestrator(crew: Crew, scene: Scene): Promise<Move> {
  const { orchestrator } = crew;
  const seed = frameOf(crew, scene);
  const runs = planningRuns(scene);
  const last = runs.at(-1);
  if (!last)
    return {
      entries: [hire(orchestrator, scene, { duty: "plan", input: await planBrief(scene, orchestrator.room), seed })],
    };
  const { finished, started } = last;
  if (!finished) return { entries: [] };
  if (finished.status !== "completed") {
    const reason = finished.reason === "model_error" ? "model_error" : "no_plan";
    return noPlan(scene, finished.text, {
      reason,
      code: finished.error?.code ?? reason,
      message: `The orchestrator stopped. ${finished.error?.message}`,
    });
  }
  const given = finished.value ?? jsonIn(finished.text, "tasks");
  const plan = given === undefined ? "The reply held no plan." : readPlan(given, seed);
  if (typeof plan !== "string") return adopt(scene, plan);
  if (runs.length >= MAX_PLANNING_RUNS)
    return unusable(scene, finished.text, `The orchestrator made no usable plan in ${runs.length} tries. ${plan}`);
  const input = `${plan} Call submit_plan with the whole plan. For a simple goal, one task is enough.`;
  return { entries: [hire(orchestrator, scene, { duty: "plan", input, seed, continuing: started })] };
}

export async function planByHost(crew: Crew, scene: Scene, planner: Planner): Promise<Move> {
  const tasks = scene.plan?.tasks ?? [];
  const signal = AbortSignal.any([scene.signal, AbortSignal.timeout(timerMs(crew.orchestrator.timeoutMs))]);
  const request = {
    goal: goalOf(scene),
    run: scene.info,
    signal,
    completed: tasks.flatMap((task) =>
      task.status === "completed" ? { ...asPlanned(task), summary: task.summary ?? "" } : [],
    ),
    failed: tasks.flatMap((task) =>
      task.status === "failed" ? { ...asPlanned(task), setbacks: [...task.setbacks] } : [],
    ),
  };
  let given: unknown;
  try {
    given = await new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      Promise.resolve(planner(request)).then(resolve, reject);
    });
  } catch (error) {
    return unusable(scene, "", `The planner failed: ${messageOf(error)}`);
  }
  const plan = readPlan(given, frameOf(crew, scene));
  return typeof plan === "string"
    ? unusable(scene, "", `The planner's plan is not valid. ${plan}`)
    : adopt(scene, plan);
}

function frameOf({ workers }: Crew, { plan }: Scene): PlanFrame {
  const completed = plan?.tasks.flatMap(({ id, status }) => (status === "completed" ? id : [])) ?? [];
  return { roles: [...workers.keys()], completed };
}

function asPlanned({ id, description, dependsOn, estimatedSteps, role }: TaskState): Task {
  return {
    id,
    description,
    dependsOn: [...dependsOn],
    ...(estimatedSteps && { estimatedSteps }),
    ...(role && { role }),
  };
}

/** The first plan's check stands, or a team that cannot meet it could plan its way to an easier one. */
function adopt({ plan: old }: Scene, { tasks, finalGoalCheck }: CheckedPlan): Move {
  const completed = old?.tasks.filter(({ status }) => status === "completed").map(asPlanned) ?? [];
  const made = {
    type: "plan.made",
    revision: (old?.revision ?? 0) + 1,
    tasks: mergePlan(completed, tasks),
    finalGoalCheck: old?.finalGoalCheck || finalGoalCheck,
  } as const;
  return { entries: [...cancelTasks(old, "A new plan replaces it."), made] };
}

function unusable(scene: Scene, text: string, message: string): Move {
  return noPlan(scene, text, { reason: "no_plan", code: "no_plan", message });
}

function noPlan({ plan }: Scene, text: string, failure: Finale["failure"]): Move {
  return {
    entries: [],
    finale: { text: [plan && partialResults(plan), text].filter(Boolean).join("\n\n"), files: filesOf(plan), failure },
  };
}
