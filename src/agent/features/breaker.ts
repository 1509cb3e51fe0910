import type { BreakerSettings, CircuitBreaker } from "../../core/circuit-breaker.js";
import { TSManusError } from "../../core/errors.js";
import type { Model, ModelReply } from "../../core/model.js";
import type { Feature } from "../feature.js";

const STATUSES_OF_ONE_REQUEST: readonly unknown[] = [400, 413, 422];

/** Passes over a model that keeps failing. It goes by the model that is called, so one tenant's bad key switches off nobody else. */
export function breaker(models: CircuitBreaker<Model>, settings: BreakerSettings | undefined): Feature {
  return {
    async wrapRequest(call, next): Promise<ModelReply> {
      const { model, origin } = call;
      if (call.purpose !== "step") return next(call);
      // With nothing else to turn to, even a model that is probably down is worth asking.
      if (origin.hasAlternative && models.isOpen(model, settings)) {
        call.fail(
          new TSManusError("model_error", `${model.id} is switched off after failing again and again.`),
          "skipped",
        );
      }
      try {
        const reply = await next(call);
        models.succeeded(model);
        return reply;
      } catch (error) {
        if (!call.signal.aborted && !isAboutRequest(error)) models.failed(model);
        throw error;
      }
    },
  };
}

/** Such an error does not count, or one user's input could switch the model off for all. */
function isAboutRequest(error: unknown): boolean {
  if (!(error instanceof TSManusError)) return false;
  return error.code === "context_overflow" || !!error.refusal || STATUSES_OF_ONE_REQUEST.includes(error.status);
}
