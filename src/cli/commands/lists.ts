import type { RunStatus } from "../../core/result.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { type Host, withHost } from "../host.js";
import { table } from "../terminal/columns.js";
import { grouped, moment, oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";
import { printCommands, statusOf } from "../views/ending.js";
import { requestText } from "../views/request.js";

const DEFAULT_LIMIT = 50;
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
    screen.print([screen.paint("bold", heading, screen.out), ...lines].join("\n"));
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

function printBriefly({ screen, flags, storeChoice }: Host, found: readonly unknown[], none: string): number {
  if (flags.json) screen.json(found);
  else screen.note(screen.plain(`${none}${storeChoice.exists ? "" : `: there is no store at ${storeChoice.name}`}.`));
  return EXIT.completed;
}

function firstLine(text: string): string {
  return text.trim().split("\n", 1).join("");
}
