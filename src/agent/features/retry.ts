import { sleepOn } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import type { ModelReply } from "../../core/model.js";
import type { Feature } from "../feature.js";

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 8_000;
const LONGEST_ASKED_WAIT_MS = 60_000;

/** Tries again after errors that can pass. A provider that asks for a longer wait than we honour is not asked again early. */
export const retry: Feature = {
  async wrapRequest(call, next): Promise<ModelReply> {
    const retries = call.origin.context.limits.modelRetries;
    for (let done = 0; ; done++) {
      try {
        return await next(call).catch(call.fail);
      } catch (error) {
        if (!(error instanceof TSManusError) || !error.retryable || done >= retries || call.signal.aborted) throw error;
        const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** done, LONGEST_BACKOFF_MS) * (1 - Math.random() / 4);
        const delayMs = Math.ceil(error.retryAfterMs ?? backoffMs);
        if (delayMs > LONGEST_ASKED_WAIT_MS) {
          const message = `${error.message} The provider asks for a wait of ${Math.ceil(delayMs / 1000)} s; resume the run after it.`;
          throw new TSManusError(error.code, message, { ...error, cause: error });
        }
        call.restart(delayMs, error.message);
        await sleepOn(call.origin.context.clock, delayMs, call.signal);
      }
    }
  },
};
