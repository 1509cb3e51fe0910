import { clock } from "../core/clock.js";
import type { ToolFinished, ToolLate, ToolStarted } from "../core/entries.js";
import type { ShownEntry } from "../core/events.js";
import { qualifiedCallId } from "../core/family/children.js";
import type { RunInfo } from "../core/identity.js";
import { readEntries } from "../core/paging.js";
import { isUnfinished } from "../core/state.js";
import type { RunRecord, StoredRun } from "../core/store.js";
import type { LateResult } from "../tools/host.js";
import { lateWrite } from "../tools/late.js";
import { wakeAncestors } from "./children/ancestors.js";
import type { Engine } from "./engine.js";
import { wake } from "./takeover.js";

/** Stores a late result, though the run may by now be another process's, or over, or followed by another run. */
export async function recordLate(engine: Engine, run: RunInfo, started: ToolStarted, late: LateResult): Promise<void> {
  // A refusal speaks for its own attempt, and an idempotent call may have had others.
  if (late.status === "refused" && started.idempotent) return;
  const { store, outlet } = engine;
  const { runId } = run;
  // The drive's own journal is of no use once one of its writes has failed.
  const journal = await engine.openJournal(run, runId).catch(() => engine.openJournal(run));
  let written: ShownEntry | undefined;
  let body: ToolLate | undefined;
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
    body = write.entries[0] as ToolLate;
    written =
      state.run?.id === runId ? undefined : ({ ...body, runId, at: clock.now(), seq: journal.seq + 1 } as ShownEntry);
    return { ...write, record: recordAfter(record, body) };
  });
  // The engine tells listeners only of the session's latest run, whose identity it has at hand.
  if (written) outlet.tell(outlet.eventOf(written, run.traceId), run);
  if (body && run.root) await tellAncestors(engine, run, run.root, body);
}

/** A child that waits reports again, so that whoever settles the call sees the result. One that has ended cannot. */
async function tellAncestors(
  engine: Engine,
  run: RunInfo,
  root: NonNullable<RunInfo["root"]>,
  late: ToolLate,
): Promise<void> {
  const child = await engine.store.getRun(run.runId);
  if (child?.summary.status === "waiting") return wake(engine, await wakeAncestors(engine, child));
  if (!child || isUnfinished(child.summary.status) || !late.note) return;
  const copy = { ...late, callId: qualifiedCallId(run.runId, late.callId) };
  const journal = await engine.openJournal({ tenant: run.tenant, sessionId: root.sessionId }, root.runId);
  await journal.commit(root.runId, async () => {
    const record = await engine.store.getRun(root.runId);
    return record && { entries: [copy], record: recordAfter(record, copy) };
  });
}

function recordAfter({ leased, ...record }: StoredRun, { callId, tool, status, contradicts }: ToolLate): RunRecord {
  if (!contradicts) return record;
  const conflicts = [...(record.summary.conflicts ?? []), { callId, tool, happened: status === "ok" }];
  return { ...record, summary: { ...record.summary, conflicts } };
}
