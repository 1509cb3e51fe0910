import { TSManusError } from "../errors.js";
import type { RunState } from "../state.js";
import type { PlanMade, Task, TaskMoved, TaskStatus, TeamEntry } from "./entries.js";

/** From `failed` to `running` is the one retry. */
const LEGAL_MOVES: Readonly<Record<TaskStatus, readonly TaskStatus[]>> = {
  pending: ["running", "cancelled"],
  running: ["waiting", "completed", "failed", "cancelled"],
  waiting: ["running", "cancelled"],
  failed: ["running"],
  completed: [],
  cancelled: [],
};

/** Like a child, it is replaced and never changed. */
export interface TaskState extends Task {
  readonly status: TaskStatus;
  /** Where its children begin among the run's. An earlier plan may have had another task with its id. */
  readonly firstChild: number;
  readonly failures: number;
  readonly rejections: number;
  /** What went wrong with each attempt so far. */
  readonly setbacks: readonly string[];
  readonly summary?: string;
  readonly files?: readonly string[];
}

export interface PlanState {
  readonly revision: number;
  readonly tasks: readonly TaskState[];
  readonly finalGoalCheck: string;
}

/** Where a team's bounded tries are counted from. */
export interface Round {
  /** The first child that the present plan, or the last resume, has not dealt with. */
  readonly firstChild: number;
  readonly replans: number;
}

export function move(task: TaskState, to: TaskStatus, reason?: string): TaskMoved {
  if (!LEGAL_MOVES[task.status].includes(to)) throw new TypeError(`A ${task.status} task cannot become ${to}.`);
  return { type: "task.moved", taskId: task.id, from: task.status, to, ...(reason && { reason }) };
}

export function cancelTasks(plan: PlanState | undefined, reason: string): TaskMoved[] {
  const open = plan?.tasks.filter(({ status }) => LEGAL_MOVES[status].includes("cancelled")) ?? [];
  return open.map((task) => move(task, "cancelled", reason));
}

export function rejectionSetback(feedback: string): string {
  return `The review rejected it: ${feedback}`;
}

/** What the completed tasks handed back, in plan order. */
export function filesOf(plan: PlanState | undefined): string[] {
  return [...new Set(plan?.tasks.flatMap(({ files = [] }) => files))];
}

export function applyTeamEntry(run: RunState, entry: TeamEntry): void {
  switch (entry.type) {
    case "plan.made":
      takePlan(run, entry);
      break;
    case "task.moved":
      update(run, entry.taskId, ({ failures, setbacks }) => ({
        status: entry.to,
        ...(entry.to === "failed" && { failures: failures + 1, setbacks: [...setbacks, entry.reason ?? ""] }),
      }));
      break;
    case "task.completed":
      update(run, entry.taskId, () => ({ summary: entry.summary, files: entry.files }));
      break;
    case "review.result":
      if (entry.pass || entry.taskId === undefined) break;
      update(run, entry.taskId, ({ rejections, setbacks }) => ({
        rejections: rejections + 1,
        setbacks: [...setbacks, rejectionSetback(entry.feedback)],
      }));
      break;
  }
}

/** Resuming a team that had run out of tries gives it all of them again. */
export function renewTries(run: RunState): void {
  run.round = { firstChild: run.children.length, replans: 0 };
  run.plan &&= { ...run.plan, tasks: run.plan.tasks.map((task) => ({ ...task, failures: 0, rejections: 0 })) };
}

function takePlan(run: RunState, { revision, tasks, finalGoalCheck }: PlanMade): void {
  const firstChild = run.children.length;
  const stateOf = (task: Task): TaskState =>
    run.plan?.tasks.find(({ id, status }) => id === task.id && status === "completed") ?? {
      ...task,
      status: "pending",
      firstChild,
      failures: 0,
      rejections: 0,
      setbacks: [],
    };
  run.round = { firstChild, replans: run.plan ? (run.round?.replans ?? 0) + 1 : 0 };
  run.plan = { revision, finalGoalCheck, tasks: tasks.map(stateOf) };
}

function update(run: RunState, taskId: string, changes: (task: TaskState) => Partial<TaskState>): void {
  const { plan } = run;
  const task = plan?.tasks.find(({ id }) => id === taskId);
  if (!plan || !task) {
    throw new TSManusError("store_format", `The journal of run ${run.id} is damaged: task ${taskId} is in no plan.`);
  }
  run.plan = { ...plan, tasks: plan.tasks.with(plan.tasks.indexOf(task), { ...task, ...changes(task) }) };
}
