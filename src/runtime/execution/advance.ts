import type { Program, RunContext } from "../../core/program.js";
import { RunFailure } from "../../core/run-failure.js";

const MAX_CRASHES = 10;

export function checkCrashes({ run }: Pick<RunContext, "run">): void {
  if (run.crashes < MAX_CRASHES) return;
  throw new RunFailure(
    "crash_loop",
    `${MAX_CRASHES} processes in a row died on this step. Find the cause, then resume the run.`,
  );
}

/** Advances a program while `isActive` holds. This is the only place that parks a run for a wait. */
export async function advanceWhile(isActive: () => boolean, program: Program, context: RunContext): Promise<void> {
  const { run, commit } = context;
  const advance = program.open(context);
  while (isActive()) {
    const { answers } = run;
    const wait = await advance();
    // Parking gives up the lease in the same write, and only if nothing that can end a wait has come in meanwhile.
    if (wait)
      await commit(() => (run.answers === answers ? { entries: [{ type: "run.waiting", ...wait }] } : undefined));
  }
}
