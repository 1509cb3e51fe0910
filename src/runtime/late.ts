import type { Entry, ToolFinished, ToolStarted } from "../core/entries.js";
import type { RunInfo } from "../core/identity.js";
import { readEntries } from "../core/paging.js";
import type { RunRecord, StoredRun } from "../core/store.js";
import type { LateResult } from "../tools/host.js";
import { lateWrite } from "../tools/late.js";
import type { Engine } from "./engine.js";

/** Stores a late result, though the run may by now be another process's, or over, or followed by another run. */
export async function recordLate(engine: Engine, run: RunInfo, started: ToolStarted, late: LateResult): Promise<void> {
  // A refusal speaks for its own attempt, and an idempotent call may have had others.
  if (late.status === "refused" && started.idempotent) return;
  const { store, outlet } = engine;
  const { runId } = run;
  // The drive's own journal is of no use once one of its writes has failed.
  const journal = await engine.openJournal(run, runId).catch(() => engine.openJournal(run));
  let written: Entry | undefined;
  await journal.commit(runId, async (state) => {
    const record = await store.getRun(runId);
    if (!record) return undefined;
    let finished: ToolFinished | undefined;
    for await (const entry of readEntries(store, run, record.firstSeq)) {
      if (entry.type === "tool.finished" && entry.runId === runId && entry.callId === started.callId) finished = entry;
    }
    // The write that seemed to fail had landed.
    if (finished?.status === late.status && !finished.via) return undefined;
    const write = await lateWrite(store, runId, started, late, finished);
    const [body] = write.entries;
    written = state.run?.id === runId ? undefined : ({ ...body, runId, at: Date.now(), seq: journal.seq + 1 } as Entry);
    return {
      ...write,
      record: body?.type === "tool.late" && body.contradicts ? withConflict(record, started, late) : plain(record),
    };
  });
  // The engine tells listeners only of the session's latest run, whose identity it has at hand.
  if (written) outlet.tell(outlet.eventOf(written, run.traceId), run);
}

function plain({ leased, ...record }: StoredRun): RunRecord {
  return record;
}

function withConflict(record: StoredRun, { callId, tool }: ToolStarted, { status }: LateResult): RunRecord {
  const conflicts = [...(record.summary.conflicts ?? []), { callId, tool, happened: status === "ok" }];
  return { ...plain(record), summary: { ...record.summary, conflicts } };
}
