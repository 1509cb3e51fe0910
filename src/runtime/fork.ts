import type { EntryBody } from "../core/entries.js";
import { TSManusError } from "../core/errors.js";
import { newId } from "../core/ids.js";
import { historyOf } from "../core/messages.js";
import { isUnfinished } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
import { NO_USAGE } from "../core/usage.js";
import { copySessionFolder } from "../stores/copy-folder.js";
import { type Caller, speaksFor } from "./access.js";
import type { Forked } from "./api.js";
import { branchForFork } from "./branch.js";
import { refuseChild } from "./children/ancestors.js";
import type { Journals } from "./engine.js";
import { Journal } from "./journal.js";

/** Begins a session with a copy of the conversation, so that either can be erased without the other. */
export async function fork(engine: Journals, caller: Caller, { summary }: StoredRun): Promise<Forked> {
  const { tenant, user, status, text, files } = summary;
  if (!speaksFor(caller, user)) throw new TSManusError("forbidden", "Only the user whose run it is may fork it.");
  refuseChild(summary);
  const [latest] = await engine.store.listRuns({ tenant, sessionId: summary.sessionId, limit: 1 });
  // Code that is still running could swap a file for a link while the workspace is copied.
  if (isUnfinished(status) || latest?.summary.status === "running") {
    const busy = isUnfinished(status) ? summary.runId : latest?.summary.runId;
    throw new TSManusError("session_busy", `Run ${busy} is not finished. Wait for it or cancel it, then fork.`);
  }
  const { run, started, branch } = await branchForFork(engine.store, summary, summary.runId);
  const [runId, sessionId] = [newId("run"), newId("ses")];
  const entries: EntryBody[] = [
    {
      type: "run.started",
      agent: run.agent,
      via: run.via,
      input: started.input,
      identity: run.identity,
      history: historyOf(branch.messages.slice(0, branch.inputAt)),
      forkOf: summary.runId,
      branch,
    },
    { type: "run.finished", status: "completed", text, output: run.finished?.output, files, usage: NO_USAGE },
  ];
  const journal = new Journal(engine, { tenant, sessionId });
  await journal.commit(runId, () => ({ entries }));
  // After the journal, through which an erasure finds the folder.
  await copySessionFolder(summary, journal.session);
  return { runId, sessionId };
}
