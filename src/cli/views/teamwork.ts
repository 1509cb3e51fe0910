import type { ChildStarted } from "../../core/children/entries.js";
import type { Entry } from "../../core/entries.js";
import { isRecord, type Json } from "../../core/json.js";
import { cutTo } from "../terminal/columns.js";
import { oneLine } from "../terminal/format.js";
import type { Screen, Style } from "../terminal/screen.js";
import { answerText, SELF_TELLING_TOOLS } from "./activity.js";
import { Checklist } from "./checklist.js";
import { waitText } from "./waits.js";

const DUTIES = { plan: "plan", conclude: "final check" } as const;
/** What they hand in is shown anyway: as a plan, a verdict, a result or a question. */
const UNTOLD_TOOLS: readonly string[] = ["submit_plan", "submit_review", ...SELF_TELLING_TOOLS];

interface Member {
  readonly label: string;
  readonly taskId?: string;
}

interface TaskUpdate extends Member {
  readonly text: string;
  /** Only a setback or an answer has one. It keeps its line where a live checklist takes the place of the others. */
  readonly style?: Style;
}

/** Tells of a run's plan and of what its children do, a line for each thing. */
export class Teamwork {
  readonly checklist: Checklist;
  readonly #screen: Screen;
  readonly #stream: Screen["out"];
  readonly #isLive: boolean;
  /** By the id of its run, and by that of each of its requests. */
  readonly #members = new Map<string, Member>();
  /** The tasks that were last stopped by a wait for a signal or a time, and not by a request. */
  readonly #parked = new Set<string | undefined>();

  /** `isLive`: the caller keeps the checklist on the screen, so what it shows is not printed. */
  constructor(screen: Screen, stream: Screen["out"], isLive: boolean) {
    this.#screen = screen;
    this.#stream = stream;
    this.#isLive = isLive;
    this.checklist = new Checklist(screen, stream);
  }

  /** Absent for the run that was started. */
  labelOf(runId: string): string | undefined {
    return this.#members.get(runId)?.label;
  }

  /** Whether the entry is a child's, or answers one. */
  covers(entry: Entry): boolean {
    return this.#members.has(entry.type === "request.answered" ? entry.requestId : entry.runId);
  }

  /** For history, which is not told again. */
  take(entry: Entry): void {
    this.checklist.take(entry);
    if (entry.type === "child.started") this.#members.set(entry.childRunId, this.#memberOf(entry));
    const asker = this.#members.get(entry.runId);
    if (asker && entry.type === "tool.waiting") this.#parked.add(asker.taskId);
    if (asker && entry.type === "request.opened") this.#parked.delete(asker.taskId);
    if (asker && entry.type === "request.opened") this.#members.set(entry.request.id, asker);
  }

  print(entry: Entry): void {
    this.take(entry);
    if (entry.type === "plan.made" && !this.#isLive) this.printPlan(entry.revision > 1 ? "New plan:" : "Plan:");
    const update = this.#updateIn(entry);
    if (!update) return;
    const task = this.checklist.find(update.taskId);
    if (task) task.doing = update.text;
    if (this.#isLive && task && !update.style) return;
    const screen = this.#screen;
    const line = oneLine(screen.plain(`[${update.label}] ${update.text}`));
    const shown = update.style ? line : cutTo(line, screen.columns(this.#stream) - 1);
    screen.line(this.#stream, screen.paint(update.style ?? "dim", shown, this.#stream));
  }

  printPlan(heading: string): void {
    if (this.checklist.isEmpty) return;
    const title = this.#screen.paint("bold", heading, this.#stream);
    this.#screen.line(this.#stream, [title, ...this.checklist.lines()].join("\n"));
  }

  #memberOf({ runId, agent, duty, taskId }: ChildStarted & { readonly runId: string }): Member {
    const parent = this.#members.get(runId);
    const own = taskId ?? (duty === "plan" || duty === "conclude" ? DUTIES[duty] : agent);
    return parent ? { ...parent, label: `${parent.label} > ${own}` } : { label: own, taskId };
  }

  #updateIn(entry: Entry): TaskUpdate | undefined {
    if (entry.type === "request.answered") {
      const asker = this.#members.get(entry.requestId);
      return asker && { ...asker, text: answerText(entry.answer, entry.by), style: "dim" };
    }
    const member = this.#members.get(entry.runId);
    if (member) {
      const text = callIn(entry);
      return text === undefined ? undefined : { ...member, text };
    }
    const taskId = "taskId" in entry ? entry.taskId : undefined;
    const about = { label: taskId ?? DUTIES.conclude, taskId };
    if (entry.type === "task.assigned") {
      const role = entry.role === "worker" ? "" : ` by ${entry.role}`;
      return { ...about, text: `${entry.attempt > 1 ? `attempt ${entry.attempt} ` : ""}started${role}` };
    }
    if (entry.type === "review.requested" && taskId !== undefined) return { ...about, text: "under review" };
    if (entry.type === "task.completed") return { ...about, text: `completed: ${entry.summary}` };
    if (entry.type === "review.result" && !entry.pass) {
      return { ...about, text: `rejected: ${cutTo(entry.feedback, 500)}`, style: "yellow" };
    }
    if (entry.type !== "task.moved") return undefined;
    if (entry.to === "failed") return { ...about, text: `failed: ${entry.reason}`, style: "yellow" };
    const isAsking = entry.to === "waiting" && !this.#parked.has(taskId);
    return isAsking ? { ...about, text: "waiting for a person" } : undefined;
  }
}

function callIn(entry: Entry): string | undefined {
  if (entry.type === "tool.started" && !UNTOLD_TOOLS.includes(entry.tool)) {
    return `-> ${entry.tool} ${valuesOf(entry.input)}`;
  }
  if (entry.type === "request.opened" && entry.request.kind === "question") return `asks: ${entry.request.question}`;
  if (entry.type === "model.replied" && entry.degraded) return `step ${entry.step} by ${entry.model}: ${entry.why}`;
  if (entry.type === "tool.waiting") return `.. ${waitText(entry)}`;
  if (entry.type === "step.finished")
    return `<- step ${entry.name} ${entry.status === "ok" ? "" : "error: "}${entry.output}`;
  if (entry.type === "tool.late") return `<- ${entry.tool} returned late: ${entry.output}`;
  if (entry.type !== "tool.finished") return undefined;
  if (entry.status === "ok") return UNTOLD_TOOLS.includes(entry.tool) ? undefined : `<- ${entry.tool} ${entry.output}`;
  // The cause of a program's failure is at the end of what it printed.
  return `<- ${entry.tool} ${entry.status}: ${entry.output.trimEnd().split("\n").slice(-2).join(" ")}`;
}

function valuesOf(input: Json): string {
  const values = isRecord(input) ? Object.values(input) : [input];
  return values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(" ");
}
