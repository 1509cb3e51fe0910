import type { ModelReplied } from "../../core/entries.js";
import { compact, whyCompact } from "./compact.js";
import type { Drive } from "./drive.js";
import { RunFailure } from "./failure.js";
import { type Answered, callModel } from "./model-call.js";

const MAX_OVERFLOWS_IN_STEP = 5;

/** Asks the model for the next step, and records its reply. */
export async function think(drive: Drive): Promise<void> {
  const { agent, state, run, calls, prompter } = drive;
  if (agent.offer) prompter.newlyOffered = await agent.offer.additions(state.offered, state.messages);
  const trigger = whyCompact(drive);
  if (trigger) await compact(drive, trigger);
  const begunAt = Date.now();
  const { message, usage, truncated, model } = await askWithinWindow(drive);
  const resolved = message.calls.map(({ name }) => calls.toolbox.resolve(name));
  const replied: ModelReplied = {
    type: "model.replied",
    step: run.steps + 1,
    model,
    message,
    usage,
    durationMs: Date.now() - begunAt,
    ...(!usage.estimated && { estimate: Math.ceil(prompter.estimate) }),
    ...(prompter.newlyOffered.length > 0 && { offered: prompter.newlyOffered }),
    ...(truncated && { truncated }),
    ...(resolved.some((name, index) => name !== message.calls[index]?.name) && { resolved }),
  };
  prompter.newlyOffered = [];
  drive.stage(replied);
}

/** A prompt that the provider calls too long is made smaller, and never sent again as it was. */
async function askWithinWindow(drive: Drive): Promise<Answered> {
  for (let overflows = 0; ; overflows++) {
    drive.checkMayStart();
    try {
      return await callModel(drive, drive.agent.definition.model, drive.prompter.build(), "step");
    } catch (error) {
      const isOverflow = error instanceof RunFailure && error.code === "context_overflow";
      if (!isOverflow || overflows >= MAX_OVERFLOWS_IN_STEP) throw error;
      if (drive.meter?.hasOutput) drive.feed.retrying(0, error.message);
      if (!(await compact(drive, "overflow", error.message))) throw error;
    }
  }
}
