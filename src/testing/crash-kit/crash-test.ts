import { messageOf, TSManusError } from "../../core/errors.js";
import { checkOptions, is } from "../../core/options.js";
import type { FailureReason, RunResult } from "../../core/result.js";
import type { CrashCase, CrashOptions, CrashReport } from "./api.js";
import { FAULTS, type Fault, type FaultPlan, FaultSchedule } from "./faults.js";
import { Trial } from "./trial.js";
import { InvariantViolation } from "./violation.js";

type SetUp = () => CrashCase | Promise<CrashCase>;

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_DEPTH = 3;
/** Failures that an agent's own course does not explain, as it may a limit or giving up. */
const BREAKDOWNS: readonly (FailureReason | undefined)[] = [
  "model_error",
  "internal_error",
  "tool_missing",
  "crash_loop",
  "workflow_changed",
];

const JOB_MEMBERS = is.lazy(() =>
  is.options({
    signal: is.func,
    earlySignals: is.listOf(is.options({ name: is.required(is.text), payload: is.unchecked })),
    schedules: is.listOf(is.object),
    occurrences: is.whole(0, 1_000),
  }),
);

/**
 * Runs a case once as it is, then again for each write to the store and each fault, and checks the promises every time.
 * `setUp` makes each case afresh. Rejects with `promise_broken`, naming the write, the fault and the promise.
 */
export async function crashTest(setUp: SetUp, options: CrashOptions = {}): Promise<CrashReport> {
  checkOptions(
    "crashTest",
    options,
    is.options<CrashOptions>({ depth: is.whole(1, MAX_DEPTH), timeoutMs: is.atLeast(1) }),
  );
  const { depth = 1, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (typeof setUp !== "function") throw invalid("crashTest needs a function that makes a fresh case.");
  let cases = 0;

  /** A case's writes are known only once it has run: a recovery makes writes that the clean run does not. */
  async function explore(plan: FaultPlan, lastFaultAt: number): Promise<number> {
    const writes = await runCase(await setUp(), plan, timeoutMs);
    for (let write = lastFaultAt + 1; write <= writes && plan.size < depth; write++) {
      for (const fault of Object.keys(FAULTS) as Fault[]) {
        cases++;
        await explore(new Map([...plan, [write, fault]]), write);
      }
    }
    return writes;
  }

  const writes = await explore(new Map(), 0);
  return { writes, cases };
}

function invalid(message: string): TSManusError {
  return new TSManusError("invalid_config", message);
}

/** Resolves to the number of writes. */
async function runCase(given: CrashCase, plan: FaultPlan, timeoutMs: number): Promise<number> {
  if (!Array.isArray(given?.agents)) throw invalid("The function given to crashTest must return { agents, input }.");
  const { signal, earlySignals, schedules, occurrences } = given;
  checkOptions("a case of crashTest", { signal, earlySignals, schedules, occurrences }, JOB_MEMBERS);
  const faults = new FaultSchedule(plan);
  const trial = new Trial(given, faults);
  try {
    const results = await trial.run(timeoutMs);
    checkEndings([...results, ...trial.scheduledResults], plan);
    await runOwnCheck(given, results.at(-1) as RunResult);
    return faults.writes;
  } catch (error) {
    if (!(error instanceof InvariantViolation)) throw error;
    const story = faults.history.length > 0 ? `At ${faults.history.join(".\nThen at ")}.` : "With no fault.";
    throw new TSManusError("promise_broken", `${error.message}\n${story}`, { cause: error.cause });
  } finally {
    await trial.close();
  }
}

function checkEndings(results: readonly RunResult[], plan: FaultPlan): void {
  const failed = results.find(({ reason }) => BREAKDOWNS.includes(reason));
  if (!failed) return;
  const failure = `${failed.reason}: ${failed.error?.message}`;
  if (plan.size === 0) throw invalid(`The run fails even with no fault, with ${failure}`);
  throw new InvariantViolation("durable", `the run failed with ${failure}`);
}

async function runOwnCheck({ check }: CrashCase, result: RunResult): Promise<void> {
  try {
    await check?.(result);
  } catch (error) {
    throw new InvariantViolation("check", messageOf(error), error);
  }
}
