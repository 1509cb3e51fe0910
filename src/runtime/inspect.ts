import { TSManusError } from "../core/errors.js";
import { apply } from "../core/fold.js";
import { readEntries } from "../core/paging.js";
import { emptySession } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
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
  for await (const entry of readEntries(store, summary, checkpoint > 0 && checkpoint < firstSeq ? checkpoint - 1 : 0)) {
    if (entry.type !== "model.replied" || entry.runId !== summary.runId || entry.step !== step) {
      apply(state, entry);
      continue;
    }
    const visible = concealer?.messages(state.messages) ?? state.messages;
    const {
      system = "",
      messages = visible,
      tools = [],
    } = programs.get(summary.agent)?.promptAt?.(state, entry, visible) ?? {};
    return {
      system: concealer ? WITHHELD : redactor.text(system),
      messages: redactor.fields(messages),
      tools: tools.map(({ name }) => name),
    };
  }
  throw new TSManusError("not_found", `Run ${summary.runId} has no step ${JSON.stringify(step)}.`);
}
