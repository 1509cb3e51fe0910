import type { Refusal } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import type { Feature, Reply } from "../feature.js";
import { ModelFailure } from "../model/failure.js";

/** When the chosen model fails, asks the agent's own and then each of `others`. */
export function fallbackModels(own: Model, others: readonly Model[] = []): Feature {
  return {
    async wrapReply(request, next): Promise<Reply> {
      const { meter, output } = request.context;
      const models = [...new Set([request.model, own, ...others])];
      const causes: string[] = [];
      let refusal: Refusal | undefined;
      for (const [index, model] of models.entries()) {
        try {
          const reply = await next({
            ...request,
            model,
            hasAlternative: request.hasAlternative || index < models.length - 1,
          });
          if (index === 0) return reply;
          const reason = causes.join(" ");
          return { ...reply, why: reason, ...(model !== own && { degraded: { by: "fallback_model", reason } }) };
        } catch (error) {
          // What an extension throws, as a guard does, is a decision and not an outage.
          if (!(error instanceof ModelFailure) || (error.code === "context_overflow" && model === own)) throw error;
          const { id } = error.model;
          refusal ??= error.refusal;
          causes.push(error.message.includes(id) ? error.message : `${id}: ${error.message}`);
          if (meter.hasOutput) output.retrying(0, error.message);
          meter.restart();
        }
      }
      throw new ModelFailure(own, causes.join(" "), { refusal });
    },
  };
}
