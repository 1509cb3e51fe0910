import type { RunStatus } from "../../core/result.js";
import type { Schedule } from "../../core/schedules.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { type Host, withHost } from "../host.js";
import { table } from "../terminal/columns.js";
import { counted, grouped, moment, oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";
import { printCommands, statusOf } from "../views/ending.js";
import { requestText } from "../views/request.js";
import { waitText } from "../views/waits.js";

const DEFAULT_LIMIT = 50;
const MAX_WAITS = 3;
/** A narrower terminal leaves out the agent and the tokens, to keep room for the goal. */
const WIDE_COLUMNS = 120;

export function runs(screen: Screen, flags: Flags): Promise<number> {
  return withHost(screen, flags, "read", async (host) => {
    const { session: sessionId, before, limit = DEFAULT_LIMIT } = flags;
    const found = await host.view.runs({ sessionId, status: flags.status as RunStatus | undefined, before, limit });
    if (flags.json || found.length === 0) return printBriefly(host, found, "No runs");
    const columns = screen.columns(screen.out);
    const cell = (text: string): string => oneLine(screen.plain(text));
    const rows = [
      ["RUN", "STATUS", "STARTED", "AGENT", "TOKENS", "GOAL"],
      ...found.map(({ runId, status, degraded, startedAt, agent, usage, title }) =>
        [
          runId,
          statusOf({ status, degraded }),
          moment(startedAt),
          agent,
          grouped(usage.input + usage.output),
          firstLine(title),
        ].map(cell),
      ),
    ];
    const kept = columns >= WIDE_COLUMNS ? rows : rows.map((row) => row.toSpliced(3, 2));
    const [heading = "", ...lines] = table(kept, columns - 1);
    const withWaits = found.flatMap(({ waits = [] }, index) => [
      lines[index],
      ...waits.slice(0, MAX_WAITS).map((wait) => `  ${cell(waitText(wait))}`),
      ...(waits.length > MAX_WAITS ? [`  and ${counted(waits.length - MAX_WAITS, "more wait")}`] : []),
    ]);
    screen.print([screen.paint("bold", heading, screen.out), ...withWaits].join("\n"));
    if (found.length === limit) screen.note(`For older runs, add --before ${found.at(-1)?.runId}`);
    return EXIT.completed;
  });
}

export function requests(screen: Screen, flags: Flags): Promise<number> {
  return withHost(screen, flags, "read", async (host) => {
    const found = await host.view.requests();
    if (flags.json || found.length === 0) return printBriefly(host, found, "No open requests");
    for (const [index, request] of found.entries()) {
      const heading = `${request.id} · ${request.kind} · ${moment(request.openedAt)}`;
      screen.print(`${index > 0 ? "\n" : ""}${screen.paint("bold", heading, screen.out)}`);
      screen.print(`${requestText(screen, request, screen.out)}\nTo go on:`);
      printCommands(screen, screen.out, host.next.forRequest(request));
    }
    return EXIT.completed;
  });
}

export function schedules(screen: Screen, flags: Flags): Promise<number> {
  return withHost(screen, flags, "read", async (host) => {
    const found = await host.view.schedules();
    if (flags.json || found.length === 0) return printBriefly(host, found, "No schedules");
    const rows = found.map((schedule) => {
      const { id, user, agent, nextAt, input } = schedule;
      return [id, user, agent, triggerText(schedule), nextAt === undefined ? "-" : moment(nextAt), firstLine(input)];
    });
    printTable(screen, ["SCHEDULE", "USER", "AGENT", "WHEN", "NEXT", "INPUT"], rows, found);
    return EXIT.completed;
  });
}

export function notices(screen: Screen, flags: Flags): Promise<number> {
  return withHost(screen, flags, "read", async (host) => {
    const found = await host.view.notices();
    if (flags.json || found.length === 0) return printBriefly(host, found, "No undelivered notices");
    const rows = found.map(({ id, type, runId, attempts, nextAt }) => {
      return [id, type, runId, String(attempts), nextAt === undefined ? "given up" : moment(nextAt)];
    });
    printTable(screen, ["NOTICE", "TYPE", "RUN", "ATTEMPTS", "NEXT"], rows, found);
    return EXIT.completed;
  });
}

function triggerText({ cron, timeZone, signal }: Schedule): string {
  if (signal !== undefined) return `signal ${signal}`;
  return cron === undefined ? "once" : `${cron} (${timeZone})`;
}

/** The error of each of the `items` goes under its row. */
function printTable(
  screen: Screen,
  names: readonly string[],
  rows: readonly string[][],
  items: readonly { readonly error?: string }[],
): void {
  const cell = (text: string): string => oneLine(screen.plain(text));
  const cells = [names, ...rows].map((row) => row.map(cell));
  const [heading = "", ...lines] = table(cells, screen.columns(screen.out) - 1);
  const withErrors = items.flatMap(({ error }, index) => [lines[index], ...(error ? [`  ${cell(error)}`] : [])]);
  screen.print([screen.paint("bold", heading, screen.out), ...withErrors].join("\n"));
}

function printBriefly({ screen, flags, storeChoice }: Host, found: readonly unknown[], none: string): number {
  if (flags.json) screen.json(found);
  else screen.note(screen.plain(`${none}${storeChoice.exists ? "" : `: there is no store at ${storeChoice.name}`}.`));
  return EXIT.completed;
}

function firstLine(text: string): string {
  return text.trim().split("\n", 1).join("");
}
