import type { ReplayDifference, ReplayReport } from "../../testing/replay/replay.js";
import { cutTo } from "../terminal/columns.js";
import { counted, oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";

const LEAD_CHARS = 30;

export function printDifferences(screen: Screen, report: ReplayReport, showsAll: boolean): void {
  const { differences, steps, calls } = report;
  const extent = `${counted(steps, "step")} and ${counted(calls, "call")}`;
  if (differences.length === 0) {
    screen.print(`Today's code does the same, over ${extent}.`);
    return;
  }
  for (const difference of showsAll ? differences : differences.slice(0, 1)) print(screen, report, difference);
  const more = !showsAll && differences.length > 1 ? " --all shows the others." : "";
  screen.print(`${counted(differences.length, "difference")} over ${extent}.${more}`);
}

function print(screen: Screen, report: ReplayReport, difference: ReplayDifference): void {
  const { runId, agent, step, callId, summary, recorded = "", now = "" } = difference;
  const place = [agent, runId !== report.runId && runId, step > 0 && `step ${step}`, callId && `call ${callId}`];
  screen.print(screen.paint("bold", oneLine(screen.plain(place.filter(Boolean).join(" · "))), screen.out));
  screen.print(`  ${oneLine(screen.plain(summary))}`);
  const texts = { recorded: screen.keys.text(recorded), now: screen.keys.text(now) };
  let shared = 0;
  while (shared < texts.now.length && texts.recorded[shared] === texts.now[shared]) shared++;
  const columns = screen.columns(screen.out);
  const from = shared > columns / 2 && texts.recorded !== texts.now ? Math.max(0, shared - LEAD_CHARS) : 0;
  for (const [label, text] of Object.entries(texts)) {
    if (!text) continue;
    const excerpt = screen.visible(text.slice(from, from + 10 * columns).replaceAll("\n", "\\n"));
    const line = cutTo(`  ${`${label}:`.padEnd(10)}${from > 0 ? "..." : ""}${excerpt}`, columns - 1);
    screen.print(screen.paint(label === "now" ? "green" : "red", line, screen.out));
  }
}
