import type { EntryBody } from "../../core/entries.js";
import type { Conductor, Finale, Scene } from "../../core/family/conductor.js";
import { expiryEntries } from "../../tools/requests.js";
import type { Drive } from "./drive.js";
import { failedEntry, finishedEntry, RunFailure } from "./failure.js";
import { dropOldImages } from "./old-images.js";

/** The loop of a run that works through children: it stores what the conductor decides, and the brood does the rest. */
export async function conduct(drive: Drive, conductor: Conductor): Promise<void> {
  const { state, run, brood } = drive;
  const chores = (): EntryBody[] => (state.inbox.length > 0 ? [{ type: "message.delivered" }] : expiryEntries(run));
  if (state.hasImages && run.children.length === 0) await dropOldImages(drive);
  while (drive.isDriving) {
    if (chores().length > 0) await drive.commit(() => ({ entries: chores() }));
    const { changes } = brood;
    const { entries, finale } = await conductor.next(sceneOf(drive));
    if (finale) {
      // A message that has just come in may change the answer.
      await drive.commit(() =>
        state.inbox.length > 0 ? undefined : { entries: [...entries, lastEntry(drive, finale)] },
      );
    } else if (entries.length > 0) {
      await drive.commit(() => ({ entries }));
    } else if (brood.isBusy) {
      await brood.until(() => brood.changes !== changes);
    } else {
      drive.checkMayStart();
      await drive.commit(() => (brood.changes === changes ? { entries: [{ type: "run.waiting" }] } : undefined));
    }
  }
}

function sceneOf({ info, state, run, store, signal }: Drive): Scene {
  const { follows, limits, plan, round = { firstChild: 0, replans: 0 }, children, inputAt } = run;
  const [history, said] = [state.messages.slice(0, inputAt), state.messages.slice(inputAt)];
  return { info, history, said, follows, limits, plan, round, children, store, signal };
}

function lastEntry({ run }: Drive, { text, output, files, failure }: Finale): EntryBody {
  const handedBack = { text, ...(files?.length && { files }) };
  if (!failure) return { ...finishedEntry(run, "completed", text), output, ...handedBack };
  return { ...failedEntry(run, new RunFailure(failure.reason, failure.message, failure.code)), ...handedBack };
}
