import { sleepOn } from "../../core/clock.js";
import { type Guard, isRepeatable } from "../execution.js";

/** Runs a `read` or idempotent call again after a throw or a timeout. A refusal is an answer, and stands. */
export const retry: Guard = async (authorised, next) => {
  const { host, tool, effect, signal } = authorised;
  const { times = 2, delayMs = 1_000 } = tool.retry ?? {};
  const retries = isRepeatable({ effect, idempotent: tool.idempotent }) ? times : 0;
  for (let done = 0; ; done++) {
    const outcome = await next(authorised);
    if (done >= retries || (outcome.status !== "error" && outcome.status !== "unknown")) return outcome;
    await sleepOn(host.clock, delayMs * 2 ** done, signal);
  }
};
