import type { EntryBody } from "../core/entries.js";
import type { Conductor, FinalResult, Snapshot } from "./orchestration.js";
import { expiryEntries } from "../tools/requests.js";
import type { RunExecution } from "../runtime/execution/execution.js";
import { failedEntry, finishedEntry, RunFailure } from "../core/run-failure.js";
import { dropOldImages } from "../agent/features/images.js";

/** The loop of a run that works through children: it stores what the conductor decides, and the brood does the rest. */
export async function conduct(execution: RunExecution, conductor: Conductor): Promise<void> {
  const { state, run, supervisor } = execution;
  const backgroundTasks = (): EntryBody[] => (state.inbox.length > 0 ? [{ type: "message.delivered" }] : expiryEntries(run));
  if (state.hasImages && run.children.length === 0) await dropOldImages(execution);
  while (execution.isActive) {
    if (backgroundTasks().length > 0) await execution.commit(() => ({ entries: backgroundTasks() }));
    const { changes } = supervisor;
    const { entries, final } = await conductor.next(sceneOf(execution));
    if (final) {
      // A message that has just come in may change the answer.
      await execution.commit(() =>
        state.inbox.length > 0 ? undefined : { entries: [...entries, lastEntry(execution, final)] },
      );
    } else if (entries.length > 0) {
      await execution.commit(() => ({ entries }));
    } else if (supervisor.isBusy) {
      await supervisor.until(() => supervisor.changes !== changes);
    } else {
      execution.checkMayStart();
      await execution.commit(() => (supervisor.changes === changes ? { entries: [{ type: "run.waiting" }] } : undefined));
    }
  }
}

function sceneOf({ info, state, run, store, signal }: RunExecution): Snapshot {
  const { follows, limits, plan, round = { firstChild: 0, replans: 0 }, children, inputAt } = run;
  const [history, said] = [state.messages.slice(0, inputAt), state.messages.slice(inputAt)];
  return { info, history, said, follows, limits, plan, round, children, store, signal };
}

function lastEntry({ run }: RunExecution, { text, output, files, failure }: FinalResult): EntryBody {
  const handedBack = { text, ...(files?.length && { files }) };
  if (!failure) return { ...finishedEntry(run, "completed", text), output, ...handedBack };
  return { ...failedEntry(run, new RunFailure(failure.reason, failure.message, failure.code)), ...handedBack };
}
