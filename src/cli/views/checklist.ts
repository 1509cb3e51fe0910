import type { Task, TaskStatus } from "../../core/children/entries.js";
import type { Entry } from "../../core/entries.js";
import { cutTo } from "../terminal/columns.js";
import { oneLine } from "../terminal/format.js";
import type { Screen, Style } from "../terminal/screen.js";

const MARKS: Readonly<Record<TaskStatus, readonly [mark: string, style?: Style]>> = {
  pending: ["[ ]"],
  running: ["[>]", "cyan"],
  waiting: ["[?]", "yellow"],
  completed: ["[x]", "green"],
  failed: ["[!]", "red"],
  cancelled: ["[-]", "dim"],
};

/** Which tasks keep their rows where not all fit. */
const BY_URGENCY: readonly TaskStatus[] = ["waiting", "running", "failed", "pending", "cancelled", "completed"];

interface Item extends Task {
  status: TaskStatus;
  /** What its worker or critic did last. */
  doing?: string;
}

/** A team's plan as it stands. */
export class Checklist {
  readonly #screen: Screen;
  readonly #stream: Screen["out"];
  #items: Item[] = [];

  constructor(screen: Screen, stream: Screen["out"]) {
    this.#screen = screen;
    this.#stream = stream;
  }

  get isEmpty(): boolean {
    return this.#items.length === 0;
  }

  get summary(): string {
    return `${this.#items.filter(({ status }) => status === "completed").length} of ${this.#items.length} tasks done`;
  }

  find(taskId: string | undefined): Item | undefined {
    return this.#items.find(({ id }) => id === taskId);
  }

  take(entry: Entry): void {
    if (entry.type === "plan.made") {
      const isDone = ({ id }: Task): boolean => this.find(id)?.status === "completed";
      this.#items = entry.tasks.map((task) => ({ ...task, status: isDone(task) ? "completed" : "pending" }));
    } else if (entry.type === "task.moved") {
      Object.assign(this.find(entry.taskId) ?? {}, { status: entry.to, doing: undefined });
    }
  }

  /** No line is wider than the screen. */
  lines(maxRows: number = Number.POSITIVE_INFINITY): string[] {
    const rows = new Map(this.#items.map((item) => [item, this.#rowsOf(item)]));
    if ([...rows.values()].flat().length <= maxRows) return [...rows.values()].flat();
    let room = maxRows - 1;
    for (const item of BY_URGENCY.flatMap((status) => this.#items.filter((each) => each.status === status))) {
      room -= rows.get(item)?.length ?? 0;
      if (room < 0) rows.delete(item);
    }
    return [...[...rows.values()].flat(), this.#row(`    and ${this.#items.length - rows.size} more`, "dim")];
  }

  #rowsOf({ id, description, dependsOn, status, doing }: Item): string[] {
    const [mark, style] = MARKS[status];
    const after = status === "pending" && dependsOn.length > 0 ? ` (after ${dependsOn.join(", ")})` : "";
    const title = this.#row(`${mark} ${this.#flat(`${id}${after}: ${description}`)}`, style);
    return doing && status === "running" ? [title, this.#row(`      ${this.#flat(doing)}`, "dim")] : [title];
  }

  #flat(text: string): string {
    return oneLine(this.#screen.plain(text));
  }

  #row(text: string, style?: Style): string {
    const cut = cutTo(text, this.#screen.columns(this.#stream) - 1);
    return style ? this.#screen.paint(style, cut, this.#stream) : cut;
  }
}
