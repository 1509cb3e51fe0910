import type { EntryBody } from "../core/entries.js";
import type { RunLimits } from "../core/limits.js";
import { failedEntry, finishedEntry, overBudget, RunFailure } from "../core/run-failure.js";
import type { RunState, SessionState } from "../core/state.js";

const NUDGE =
  "[runtime] The task is not finished. Go on from where you stopped: call a tool, or give your final answer.";
const REPEAT_WARNING =
  "[runtime] You have done the same thing several times with the same result. Once more ends the run. " +
  "Change your approach, or answer with what you have.";

/** What must be written between two steps, or `undefined` if the model may be called. A pure function of the state. */
export function betweenSteps(state: SessionState, run: RunState, limits: RunLimits): EntryBody | undefined {
  if (state.inbox.length > 0 && !run.ending?.isFinal) return { type: "message.delivered" };
  if (run.ending) return endingEntry(run, run.ending);
  const failure = closedGate(run, limits);
  if (failure) return failedEntry(run, failure);
  if (!run.noted && run.repeats > 1 && run.repeats === limits.maxRepeats - 1)
    return { type: "run.noted", text: REPEAT_WARNING };
  return run.needsNudge ? { type: "run.noted", text: NUDGE } : undefined;
}

function closedGate(run: RunState, { maxRepeats, maxSteps, tokenBudget }: RunLimits): RunFailure | undefined {
  if (run.repeats >= maxRepeats) {
    return new RunFailure("stuck", `The model repeated itself for ${run.repeats} turns in a row.`);
  }
  if (run.steps >= maxSteps) {
    return new RunFailure(
      "max_steps",
      `The run reached its limit of ${maxSteps} steps. Resume it with a higher maxSteps.`,
    );
  }
  return run.usage.input + run.usage.output >= tokenBudget ? overBudget(tokenBudget) : undefined;
}

function endingEntry(run: RunState, ending: NonNullable<RunState["ending"]>): EntryBody {
  const { files } = ending;
  const text = ending.text || run.text;
  if (ending.cut) {
    const message =
      "The answer was cut off at the model's output limit. Raise maxOutputTokens (--max-output-tokens), or resume the run to go on.";
    return failedEntry(run, new RunFailure("output_limit", message));
  }
  if (ending.gaveUp) return { ...failedEntry(run, new RunFailure("gave_up", "The agent gave up.")), text, files };
  return { ...finishedEntry(run, "completed", text), files };
}
