import type { EvalReport, Totals } from "../../testing/eval/evaluate.js";
import type { Trial, TrialResult } from "../../testing/eval/trial.js";
import type { Host } from "../host.js";
import { table } from "../terminal/columns.js";
import { duration, grouped, oneLine, tokens } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";

const BAR_COLUMNS = 24;

/** A bar on a terminal. Elsewhere, as in a CI log, a line for each run. */
export class EvalProgress {
  readonly #screen: Screen;
  readonly #total: number;
  #done = 0;
  #failed = 0;

  constructor(screen: Screen, total: number) {
    this.#screen = screen;
    this.#total = total;
    this.#draw();
  }

  take({ evalCase, round }: Trial, { passed }: TrialResult): void {
    const screen = this.#screen;
    this.#done++;
    if (!passed) this.#failed++;
    this.#draw();
    if (screen.isAnimated) return;
    const name = oneLine(screen.plain(evalCase.name));
    screen.note(`${this.#done}/${this.#total} ${passed ? "passed" : "failed"}: ${name}, run ${round}`);
  }

  #draw(): void {
    const bar = "#".repeat(Math.floor((this.#done / this.#total) * BAR_COLUMNS)).padEnd(BAR_COLUMNS, "-");
    this.#screen.busy(`[${bar}] ${this.#done}/${this.#total}, ${this.#failed} failed`);
  }
}

export function printReport({ screen, next }: Host, report: EvalReport): void {
  const safe = (text: string): string => oneLine(screen.plain(text));
  const cases = report.cases.filter(({ runs }) => runs > 0);
  for (const { name, trials } of cases) {
    const failed = trials.find(({ passed }) => !passed);
    if (!failed) continue;
    screen.print(screen.paint("red", safe(name), screen.out));
    for (const failure of failed.failures) screen.print(`  ${safe(failure)}`);
    screen.print(`  ${safe(next.reading("show", failed.runId, "--tenant", failed.tenant))}\n`);
  }
  const rowOf = (name: string, { passed, runs, usage, ms }: Totals): string[] => [
    name,
    `${passed}/${runs}`,
    grouped(Math.round((usage.input + usage.output) / runs)),
    duration(ms / runs),
  ];
  const rows = [["CASE", "PASSED", "TOKENS A RUN", "TIME A RUN"], ...cases.map((each) => rowOf(safe(each.name), each))];
  if (cases.length > 0) screen.print(table(rows, screen.columns(screen.out)).join("\n"));
  const { passed, runs, usage, ms } = report;
  const share = runs > 0 ? ` (${Math.floor((passed * 100) / runs)}%)` : "";
  screen.print(`${passed} of ${runs} runs passed${share} · ${tokens(usage)} · ${duration(ms)}`);
}
