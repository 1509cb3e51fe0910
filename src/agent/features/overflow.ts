import { promptLimit, windowOf } from "../../context/budget.js";
import { TSManusError } from "../../core/errors.js";
import { RunFailure } from "../../core/run-failure.js";
import { compact, expectedModel } from "../compact.js";
import type { Feature, Reply } from "../feature.js";
import { ModelFailure } from "../model/failure.js";

const MAX_OVERFLOWS_IN_STEP = 5;

/** A prompt that is too long for the model that is called is made smaller, and never sent again as it was. */
export const overflow: Feature = {
  async wrapReply(given, next): Promise<Reply> {
    const { context, model } = given;
    const { agent, state, prompter, meter, output } = context;
    const { model: own, lightModel } = agent.definition;
    // Some servers cut a prompt in silence, and so far the size has been checked only against the agent's own model.
    if (model !== own && prompter.size > windowOf(model, state)) await compact(context, "size", model);
    for (let overflows = 0, request = given; ; overflows++) {
      context.checkMayStart();
      try {
        return await next(request);
      } catch (error) {
        const failure = error instanceof ModelFailure ? error : undefined;
        if (failure?.outcome === "too_long") {
          await compact(context, "size", failure.model);
          request = { ...request, isCompacted: true };
          continue;
        }
        const isOverflow = error instanceof RunFailure && error.code === "context_overflow";
        // History is not given up for the light model's sake: the strong one takes the step.
        const mayCompact = model === own || model !== lightModel;
        if (!isOverflow || !mayCompact || overflows >= MAX_OVERFLOWS_IN_STEP) throw error;
        if (meter.hasOutput) output.retrying(0, error.message);
        if (!(await compact(context, "overflow", failure?.model ?? model, error.message))) throw error;
      }
    }
  },

  /** Only here is it known which model `wrapModel` has chosen. The request goes back, to be built again from a shorter history. */
  wrapRequest(call, next): ReturnType<typeof next> {
    const { model, origin } = call;
    const { agent, state, prompter } = origin.context;
    const sizedFor = origin.model === agent.definition.model ? expectedModel(origin.context) : origin.model;
    const isChecked = model === sizedFor || call.purpose !== "step" || origin.isCompacted;
    const limit = isChecked ? 0 : promptLimit(model, windowOf(model, state));
    if (isChecked || prompter.size <= limit || limit === promptLimit(sizedFor, windowOf(sizedFor, state)))
      return next(call);
    return call.fail(new TSManusError("context_overflow", `The prompt is too long for ${model.id}.`), "too_long");
  },
};
