import { relative, resolve } from "node:path";
import { degradedText } from "../../core/resilience.js";
import type { RunResult } from "../../core/result.js";
import type { RunWait } from "../../core/waits.js";
import type { Host } from "../host.js";
import { counted, duration, moment, tokens } from "../terminal/format.js";
import type { Screen, Style } from "../terminal/screen.js";
import { requestText } from "./request.js";
import { waitText } from "./waits.js";

export type ShownRun = RunResult & { readonly steps: number };

const MAX_LISTED_FILES = 30;
const MAX_LISTED_WAITS = 10;

const COLOURS: Readonly<Record<ShownRun["status"], Style>> = {
  completed: "green",
  failed: "red",
  cancelled: "yellow",
  waiting: "yellow",
  running: "yellow",
};

export function statusOf({ status, reason, degraded }: Pick<ShownRun, "status" | "reason" | "degraded">): string {
  const remarks = [reason, degraded && "degraded"].filter(Boolean);
  return remarks.length > 0 ? `${status} (${remarks.join(", ")})` : status;
}

export function printTotals(screen: Screen, stream: Screen["out"], run: ShownRun, elapsedMs: number): void {
  const status = screen.paint(
    run.degraded && run.status === "completed" ? "yellow" : COLOURS[run.status],
    statusOf(run),
    stream,
  );
  const totals = [counted(run.steps, "step"), duration(elapsedMs), tokens(run.usage)].join(" · ");
  screen.line(stream, status + screen.paint("dim", ` · ${totals}`, stream));
}

/** An absolute path as it can be opened from the current folder. */
export function shownPath(screen: Screen, path: string): string {
  const nearby = relative("", path) || ".";
  return screen.visible(nearby.startsWith("..") ? path : nearby).replaceAll("\n", "<U+000A>");
}

export function printFiles(
  screen: Screen,
  stream: Screen["out"],
  workspace: string,
  names: readonly string[],
  title: string = "Files:",
): void {
  if (names.length === 0) return;
  const lines = names.slice(0, MAX_LISTED_FILES).map((name) => `  ${shownPath(screen, resolve(workspace, name))}`);
  if (names.length > lines.length) lines.push(`  and ${counted(names.length - lines.length, "more file")}`);
  screen.line(stream, [screen.paint("bold", title, stream), ...lines].join("\n"));
}

/** Why the result may not be what it seems. */
export function printCaveats(screen: Screen, { degraded, conflicts = [] }: ShownRun): void {
  if (degraded) screen.warn(`${degradedText(degraded)} ${degraded.reason}`);
  for (const { tool, callId, happened } of conflicts) {
    const truth = happened ? "happened" : "did not happen";
    screen.warn(
      `A late result shows that ${tool} (call ${callId}) ${truth}. The run went on as if the opposite were so.`,
    );
  }
}

export function printCommands(screen: Screen, stream: Screen["out"], commands: readonly string[]): void {
  for (const command of commands) screen.line(stream, `  ${screen.plain(command)}`);
}

/** What the run is waiting for or stopped at, and the commands that go on from there. */
export function printHowToGoOn(host: Host, stream: Screen["out"], run: ShownRun, shownIds?: ReadonlySet<string>): void {
  const { screen, next } = host;
  for (const request of run.requests) {
    if (!shownIds?.has(request.id)) screen.line(stream, requestText(screen, request, stream));
    screen.line(stream, "To go on:");
    printCommands(screen, stream, next.forRequest(request));
  }
  if (run.status === "waiting" && run.waits) printWaits(host, stream, run.runId, run.waits);
  const resume = next.forResuming(run);
  if (!resume || (run.status === "waiting" && (run.requests.length > 0 || run.waits))) return;
  const why = run.status === "waiting" ? "It waits for another run's call with the same business key. " : "";
  screen.line(stream, `${why}To go on:`);
  printCommands(screen, stream, [resume]);
}

function printWaits({ screen, next }: Host, stream: Screen["out"], runId: string, waits: readonly RunWait[]): void {
  for (const wait of waits.slice(0, MAX_LISTED_WAITS)) {
    screen.line(stream, screen.plain(`${waitText(wait)}.${wait.signal === undefined ? "" : " To send it:"}`));
    if (wait.signal !== undefined) printCommands(screen, stream, [next.forSignal(wait.signal)]);
  }
  if (waits.length > MAX_LISTED_WAITS)
    screen.line(stream, `And ${counted(waits.length - MAX_LISTED_WAITS, "more wait")}.`);
  const dueAt = Math.min(...waits.flatMap(({ until }) => until ?? []));
  if (!Number.isFinite(dueAt)) return;
  screen.line(
    stream,
    `At ${moment(dueAt, "second")} a running server goes on with it. Without one, run this after that time:`,
  );
  printCommands(screen, stream, [next.executing("resume", runId)]);
}
