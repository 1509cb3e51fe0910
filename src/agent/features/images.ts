import { estimateMessages } from "../../context/gauge.js";
import { withoutOldImages } from "../../context/vision.js";
import { checkpointOf } from "../../core/checkpoint.js";
import type { RunExecution } from "../../runtime/execution/execution.js";

/**
 * Stores a checkpoint without the images that are too old to be sent to any model, once there are many. The session
 * then opens without reading them. The journal keeps them, and no prompt changes.
 */
export async function dropOldImages(execution: RunExecution): Promise<void> {
  const { state, run, prompter } = execution;
  const messages = withoutOldImages(state.messages);
  if (!messages) return;
  const tokensBefore = Math.round(prompter.estimate);
  const tokensAfter = Math.round(prompter.fixedTokens + estimateMessages(messages));
  const figures = { tokensBefore, tokensAfter, ratio: Number((tokensAfter / tokensBefore).toFixed(3)) };
  await execution.commit(() => {
    const checkpoint = checkpointOf({ ...state, messages, calibration: { ...state.calibration, estimate: 0 }, run });
    return { entries: [{ type: "context.compacted", method: "shrink", trigger: "size", ...figures, checkpoint }] };
  });
}
