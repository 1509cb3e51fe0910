import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useWords } from "../i18n/words.js";
import { taskState } from "../run/shown-state.js";
import { laneOf, type Plan, type RunView, type Task } from "../run/view.js";
import { Disclosure } from "../ui/disclosure.js";
import { Markdown } from "../ui/markdown.js";
import { State } from "../ui/state.js";
import { HandedFiles } from "../ui/workspace-file.js";
import { Items } from "./items.js";
import { PlanGraph } from "./plan-graph.js";

/** Until the reader chooses a task, the one shown is the first in the first of these states that has any. */
const WORTH_A_LOOK = ["running", "waiting", "failed"];

export function PlanCard({ view, plan }: { view: RunView; plan: Plan }): JSX.Element {
  const words = useWords().plan;
  const [chosenId, choose] = useState<string>();
  const { tasks } = plan;
  const chosen =
    tasks.find(({ id }) => id === chosenId) ??
    WORTH_A_LOOK.flatMap((wanted) => tasks.filter(({ state }) => state === wanted))[0];
  const progress = words.progress(tasks.filter(({ state }) => state === "completed").length, tasks.length);
  return (
    <section class="card plan" aria-label={words.title}>
      <header>
        <h2>{words.title}</h2>
        <span class="meta">{plan.replans > 0 ? `${progress} · ${words.replans(plan.replans)}` : progress}</span>
      </header>
      <PlanGraph view={view} tasks={tasks} chosen={chosen} onChoose={({ id }) => choose(id)} />
      {plan.finalGoalCheck && <p class="meta check">{`${words.check} · ${plan.finalGoalCheck}`}</p>}
      {chosen ? <TaskWork key={chosen.id} view={view} task={chosen} /> : <p class="meta work">{words.hint}</p>}
      {plan.replaced.length > 0 && (
        <Disclosure class="aside replaced" summary={words.replaced}>
          {plan.replaced.map((task) => (
            <TaskWork view={view} task={task} />
          ))}
        </Disclosure>
      )}
    </section>
  );
}

function TaskWork({ view, task }: { view: RunView; task: Task }): JSX.Element {
  const words = useWords().plan;
  const { id, role, dependsOn, summary = "", files = [] } = task;
  const facts = [role, dependsOn.length > 0 && words.after(dependsOn.join(", "))];
  return (
    <section class="work" aria-label={words.task(id)}>
      <header>
        <h3>{words.task(id)}</h3>
        <span class="meta">{facts.filter(Boolean).join(" · ")}</span>
        <State state={taskState(view, task)} />
      </header>
      <p class="plain">{task.description}</p>
      <Items view={view} items={task.items} />
      {task.reason && <p class="notice tone-warn">{task.reason}</p>}
      {!hasSaid(view, task, summary) && <Markdown text={summary} />}
      {files.length > 0 && <HandedFiles paths={files} text={summary} />}
    </section>
  );
}

/** A worker's last reply is its task's summary, unless a tool ended its run. */
function hasSaid(view: RunView, { items }: Task, text: string): boolean {
  const replies = items.flatMap((item) => (item.kind === "child" ? (laneOf(view, item.runId).items.at(-1) ?? []) : []));
  return text === "" || replies.some((item) => item.kind === "reply" && item.text.trim() === text.trim());
}
