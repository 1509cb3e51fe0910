import { corrected } from "../../context/budget.js";
import { clock } from "../../core/clock.js";
import type { ModelReplied } from "../../core/entries.js";
import { nextReply } from "../resilience/ladder.js";
import { tokensOf } from "./budget.js";
import { compact, whyCompact } from "./compact.js";
import type { Drive } from "./drive.js";
import { dropOldImages } from "./old-images.js";

/** Asks the model for the next step, and records its reply. */
export async function think(drive: Drive): Promise<void> {
  const { agent, state, run, calls, prompter } = drive;
  if (agent.offer) prompter.newlyOffered = await agent.offer.additions(state.offered, state.messages);
  if (run.parent) await drive.reserve(Math.ceil(corrected(prompter.estimate, state.calibration)));
  const trigger = whyCompact(drive);
  if (trigger) await compact(drive, trigger);
  if (state.hasImages) await dropOldImages(drive);
  const begunAt = clock.monotonic();
  const { message, usage, truncated, model, why, degraded, withheld } = await nextReply(drive);
  drive.reservation?.resize(tokensOf(usage));
  const wasted = drive.takeWasted();
  const resolved = message.calls.map(({ name }) => calls.toolbox.resolve(name));
  const fingerprint = prompter.takeFingerprint();
  const replied: ModelReplied = {
    type: "model.replied",
    step: run.steps + 1,
    model,
    message,
    usage,
    durationMs: Math.round(clock.monotonic() - begunAt),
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
  drive.stage(replied);
}
