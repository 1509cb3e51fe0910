import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import { play, type Stage, type Trial, type Verdict } from "./trial.js";

/** A model that is down fails every run, each after its retries. */
const MAX_OUTAGES_IN_A_ROW = 3;

export interface Tally {
  readonly passed: number;
  readonly runs: number;
  readonly usage: Usage;
  /** The runs' own times, added up. */
  readonly ms: number;
}

export interface EvalReport extends Tally {
  /** Runs that have no verdict, or that the model or the store failed. */
  readonly unfinished: number;
  readonly cases: readonly (Tally & { readonly name: string; readonly trials: readonly Verdict[] })[];
}

export interface Pace {
  readonly concurrency: number;
  onVerdict(trial: Trial, verdict: Verdict): void;
}

/** When the stage's signal aborts, it reports on the runs that have ended. */
export async function evaluate(stage: Stage, trials: readonly Trial[], pace: Pace): Promise<EvalReport> {
  const verdicts = new Map<Trial, Verdict>();
  const queue = trials.values();
  let outages = 0;
  let failure: { readonly error: unknown } | undefined;
  async function work(): Promise<void> {
    for (const trial of queue) {
      if (failure || stage.signal.aborted || outages >= MAX_OUTAGES_IN_A_ROW) return;
      const verdict = await play(stage, trial);
      outages = verdict.outage ? outages + 1 : 0;
      verdicts.set(trial, verdict);
      pace.onVerdict(trial, verdict);
    }
  }
  const fail = (error: unknown): void => {
    failure ??= { error };
  };
  await Promise.all(Array.from({ length: Math.min(pace.concurrency, trials.length) }, () => work().catch(fail)));
  if (failure && !stage.signal.aborted) throw failure.error;

  const byCase = new Map<string, Verdict[]>();
  for (const trial of trials) {
    const list = byCase.get(trial.evalCase.name) ?? [];
    const verdict = verdicts.get(trial);
    if (verdict) list.push(verdict);
    byCase.set(trial.evalCase.name, list);
  }
  const all = [...verdicts.values()];
  return {
    ...tallyOf(all),
    unfinished: trials.length - all.filter(({ outage }) => !outage).length,
    cases: [...byCase].map(([name, list]) => ({ name, ...tallyOf(list), trials: list })),
  };
}

function tallyOf(verdicts: readonly Verdict[]): Tally {
  return {
    passed: verdicts.filter(({ passed }) => passed).length,
    runs: verdicts.length,
    usage: verdicts.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE),
    ms: verdicts.reduce((sum, { ms }) => sum + ms, 0),
  };
}
