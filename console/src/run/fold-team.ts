import type { PlanMade } from "../../../src/core/children/entries.js";
import type { StoredEvent } from "../../../src/core/events.js";
import { type Lane, laneOf, NO_DRAFT, type Plan, type RunView, type Task } from "./view.js";

export function foldTeam(view: RunView, lane: Lane, event: StoredEvent): void {
  // A team that works as a child has task ids of its own. Its plan is seen by opening it.
  const tasks = lane === view.root ? view.plan?.tasks : undefined;
  const task = "taskId" in event ? tasks?.find(({ id }) => id === event.taskId) : undefined;
  switch (event.type) {
    case "plan.made":
      if (lane !== view.root) break;
      if (!view.plan) lane.items.push({ kind: "plan" });
      view.plan = revised(view.plan, event);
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
      Object.assign(laneOf(view, event.childRunId), { agent: event.agent, duty: event.duty, taskId: event.taskId });
      if (event.duty === "conclude") lane.draft = NO_DRAFT;
      (task ?? lane).items.push({ kind: "child", runId: event.childRunId });
      break;
    case "model.replied":
      // The coordinator's text is streamed as the team's. What comes with a call is not the answer.
      if (lane.duty === "conclude" && event.message.calls.length > 0) view.root.draft = NO_DRAFT;
      break;
    case "child.finished":
      Object.assign(laneOf(view, event.childRunId), { status: event.status, error: event.error, draft: NO_DRAFT });
      break;
  }
}

/** Completed tasks stay as they are. Any other id names a new task. */
function revised(old: Plan | undefined, { tasks, finalGoalCheck }: PlanMade): Plan {
  const before = old?.tasks ?? [];
  const now = tasks.map(
    (task): Task =>
      before.find(({ id, state }) => id === task.id && state === "completed") ?? {
        ...task,
        state: "pending",
        items: [],
      },
  );
  const replaced = before.filter((task) => task.items.length > 0 && !now.includes(task));
  return {
    tasks: now,
    finalGoalCheck,
    replaced: [...(old?.replaced ?? []), ...replaced],
    replans: old ? old.replans + 1 : 0,
  };
}
