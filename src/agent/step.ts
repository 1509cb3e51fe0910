import { corrected } from "../context/budget.js";
import { systemClock } from "../core/clock.js";
import type { ModelReplied } from "../core/entries.js";
import { nextReply } from "./features/degradation.js";
import { tokensOf } from "../runtime/execution/budget.js";
import { compact, whyCompact } from "./compact.js";
import type { RunExecution } from "../runtime/execution/execution.js";
import { dropOldImages } from "./features/images.js";

/** Asks the model for the next step, and records its reply. */
export async function think(execution: RunExecution): Promise<void> {
  const { agent, state, run, calls, prompter } = execution;
  if (agent.offer) prompter.newlyOffered = await agent.offer.additions(state.offered, state.messages);
  if (run.parent) await execution.reserve(Math.ceil(corrected(prompter.estimate, state.calibration)));
  const trigger = whyCompact(execution);
  if (trigger) await compact(execution, trigger);
  if (state.hasImages) await dropOldImages(execution);
  const begunAt = systemClock.monotonic();
  const { message, usage, truncated, model, why, degraded, withheld } = await nextReply(execution);
  execution.reservation?.resize(tokensOf(usage));
  const wasted = execution.takeWasted();
  const resolved = message.calls.map(({ name }) => calls.toolbox.resolve(name));
  const fingerprint = prompter.takeFingerprint();
  const replied: ModelReplied = {
    type: "model.replied",
    step: run.steps + 1,
    model,
    message,
    usage,
    durationMs: Math.round(systemClock.monotonic() - begunAt),
    ...(wasted && { wasted }),
    ...(why && { why }),
    ...(degraded && { degraded }),
    ...(!usage.estimated && !degraded && { estimate: Math.ceil(prompter.estimate) }),
    ...(prompter.newlyOffered.length > 0 && { offered: prompter.newlyOffered }),
    ...(fingerprint && { fingerprint }),
    ...(withheld && { withheld }),
    ...(truncated && { truncated }),
    ...(resolved.some((name, index) => name !== message.calls[index]?.name) && { resolved }),
  };
  prompter.newlyOffered = [];
  execution.stage(replied);
}
