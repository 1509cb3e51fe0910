import { estimatePrompt } from "../../context/tokens.js";
import { TSManusError } from "../../core/errors.js";
import type { ModelReply } from "../../core/model.js";
import type { Feature } from "../feature.js";
import { usageOf } from "../model/meter.js";
import { slowDown, throttleOf } from "../model/throttle.js";

/** Keeps each model's requests within its `rateLimit`, and slows all of them down after a 429. */
export const rateLimit: Feature = {
  async wrapRequest(call, next): Promise<ModelReply> {
    const { model, run, signal } = call;
    const { clock } = call.origin.context;
    const throttle = throttleOf(model, clock);
    const ticket =
      throttle &&
      (await throttle.enter(run.tenant, model.rateLimit?.tokensPerMinute ? estimatePrompt(call) : 0, signal));
    try {
      const reply = await next(call);
      if (!ticket) return reply;
      const { input, output } = usageOf(call, reply);
      throttle.settle(ticket, input + output);
      return reply;
    } catch (error) {
      if (error instanceof TSManusError && error.retryable && error.status === 429)
        slowDown(model, clock, error.retryAfterMs);
      throw error;
    }
  },
};
