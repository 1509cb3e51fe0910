import type { StoredEvent } from "./fold.js";
import { type Lane, laneOf, NO_DRAFT, type RunView, type Task } from "./view.js";

export function foldTeam(view: RunView, lane: Lane, event: StoredEvent): void {
  // A team that works as a child has task ids of its own. Its plan is seen by opening it.
  const tasks = lane === view.root ? view.plan?.tasks : undefined;
  const task = "taskId" in event ? tasks?.find(({ id }) => id === event.taskId) : undefined;
  switch (event.type) {
    case "plan.made":
      if (lane !== view.root) break;
      if (!view.plan) lane.items.push({ kind: "plan" });
      view.plan = {
        tasks: event.tasks.map((planned): Task => {
          const kept = tasks?.find(({ id, state }) => id === planned.id && state !== "failed" && state !== "cancelled");
          return { state: "pending", items: [], ...kept, ...planned };
        }),
        finalGoalCheck: event.finalGoalCheck,
        replans: view.plan ? view.plan.replans + 1 : 0,
      };
      break;
    case "task.moved":
      if (task) Object.assign(task, { state: event.to, reason: event.reason });
      break;
    case "task.assigned":
      if (task) task.role = event.role;
      break;
    case "task.completed":
      if (task) Object.assign(task, { summary: event.summary, files: event.files });
      break;
    case "review.result":
      (task ?? lane).items.push({ kind: "review", pass: event.pass, feedback: event.feedback });
      break;
    case "child.started":
      laneOf(view, event.childRunId).agent = event.agent;
      (task ?? lane).items.push({ kind: "child", runId: event.childRunId });
      break;
    case "child.finished":
      Object.assign(laneOf(view, event.childRunId), { status: event.status, draft: NO_DRAFT });
      break;
  }
}
