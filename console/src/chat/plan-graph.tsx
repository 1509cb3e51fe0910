import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { useWords } from "../i18n/words.js";
import { layOut, type Point } from "../run/plan-layout.js";
import { taskState } from "../run/shown-state.js";
import type { RunView, Task } from "../run/view.js";
import { lookOf, State } from "../ui/state.js";

/** In pixels. */
const TASK = { height: 76, gap: 34, minWidth: 136, maxWidth: 300 };
/** What a task needs beside its id, and for each character of it, in pixels. A wide character counts twice. */
const ID = { frame: 60, character: 8 };
const ROW = TASK.height + TASK.gap;

interface Props {
  readonly view: RunView;
  readonly tasks: readonly Task[];
  readonly chosen: Task | undefined;
  readonly onChoose: (task: Task) => void;
}

export function PlanGraph({ view, tasks, chosen, onChoose }: Props): JSX.Element {
  const words = useWords().plan;
  const { width, rows, places, edges } = useMemo(() => layOut(tasks), [tasks]);
  const height = rows * ROW - TASK.gap;
  const done = new Set(tasks.filter(({ state }) => state === "completed").map(({ id }) => id));
  const placed = tasks.map((task) => ({ task, ...(places.get(task.id) as Point) }));
  const idWidths = tasks.map(({ id }) => ID.frame + ID.character * id.replace(/[^ -~]/gu, "..").length);
  const taskWidth = Math.min(Math.max(TASK.minWidth, ...idWidths), TASK.maxWidth);
  const graph = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => reveal(graph.current as HTMLElement), [chosen?.id]);
  return (
    <div ref={graph} class="graph">
      <div style={{ height, minWidth: width * taskWidth, maxWidth: width * TASK.maxWidth }}>
        <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none" aria-hidden="true">
          {edges.map(({ from, points }) => (
            <path class={done.has(from) ? "done" : undefined} d={pathThrough(points)} />
          ))}
        </svg>
        {placed
          .sort((a, b) => a.row - b.row || a.x - b.x)
          .map(({ task, x, row }) => (
            <button
              key={task.id}
              type="button"
              class={`task tone-${lookOf(taskState(view, task))[0]}`}
              style={{ top: row * ROW, height: TASK.height, left: `${((x - 0.5) / width) * 100}%`, "--columns": width }}
              title={task.id}
              aria-pressed={task === chosen}
              onClick={() => onChoose(task)}
            >
              <span class="heading">
                <span class="id">{task.id}</span>
                <State state={taskState(view, task)} />
              </span>
              <span class="description">{task.description}</span>
              {task.dependsOn.length > 0 && <span class="unseen">{words.after(task.dependsOn.join(", "))}</span>}
            </button>
          ))}
      </div>
    </div>
  );
}

/** Brings the chosen task to the graph's middle unless it is wholly in view. The page itself is not scrolled. */
function reveal(graph: HTMLElement): void {
  const task = graph.querySelector("[aria-pressed=true]")?.getBoundingClientRect();
  const frame = graph.getBoundingClientRect();
  if (!task) return;
  if (task.left < frame.left || task.right > frame.right)
    graph.scrollLeft += (task.left + task.right - frame.left - frame.right) / 2;
  if (task.top < frame.top || task.bottom > frame.bottom)
    graph.scrollTop += (task.top + task.bottom - frame.top - frame.bottom) / 2;
}

/** Straight through each row, and curved between rows. */
function pathThrough(points: readonly Point[]): string {
  const pieces = points.map(({ x, row }, index) => {
    const top = row * ROW;
    const above = points[index - 1];
    if (!above) return `M${x} ${top + TASK.height}`;
    const bend = top - TASK.gap / 2;
    return `V${top - TASK.gap}C${above.x} ${bend} ${x} ${bend} ${x} ${top}`;
  });
  return pieces.join("");
}
