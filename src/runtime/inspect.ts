import { TSManusError } from "../core/errors.js";
import type { Fingerprint } from "../core/fingerprint.js";
import { apply } from "../core/fold.js";
import { readEntries } from "../core/paging.js";
import { emptySession } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
import { readSystem } from "../core/system-record.js";
import type { SeenPrompt } from "./api.js";
import { type Concealer, WITHHELD } from "./conceal.js";
import type { Engine } from "./engine.js";

/** Folds the journal up to the step's reply, and asks the run's program for the prompt. */
export async function promptAt(
  { store, programs, events: { redactor } }: Pick<Engine, "store" | "programs" | "events">,
  { summary, firstSeq }: StoredRun,
  step: number,
  concealer?: Concealer,
): Promise<SeenPrompt> {
  const checkpoint = await store.lastCheckpoint(summary);
  const state = emptySession();
  let fingerprint: Fingerprint | undefined;
  for await (const entry of readEntries(store, summary, checkpoint > 0 && checkpoint < firstSeq ? checkpoint - 1 : 0)) {
    const isOwnReply = entry.type === "model.replied" && entry.runId === summary.runId;
    if (isOwnReply) fingerprint = entry.fingerprint ?? fingerprint;
    if (!isOwnReply || entry.step !== step) {
      apply(state, entry);
      continue;
    }
    const hash = entry.system?.hash ?? state.system;
    const recorded = hash === undefined || concealer ? undefined : await readSystem(store, summary, hash);
    const seen = { system: recorded, messages: concealer?.messages(state.messages) ?? state.messages };
    const program = programs.get(state.run?.agent ?? summary.agent);
    const { system = "", messages } = program?.promptAt?.(state, entry, seen) ?? seen;
    return {
      system: concealer ? WITHHELD : redactor.text(system),
      messages: redactor.fields(messages),
      tools: fingerprint?.tools.map(([name]) => name) ?? [],
    };
  }
  throw new TSManusError("not_found", `Run ${summary.runId} has no step ${JSON.stringify(step)}.`);
}
