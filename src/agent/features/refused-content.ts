import type { Refusal } from "../../core/errors.js";
import { isSame, type Withheld, withhold } from "../../core/withholding.js";
import type { AgentRun, Feature, Reply } from "../feature.js";
import { ModelFailure } from "../model/failure.js";

const IMAGES: readonly Withheld[] = ["new_images", "images"];
const RECENT: readonly Withheld[] = ["new_output", "unanswered", "last_reply"];
const OLDER: readonly Withheld[] = ["output", "history"];

/**
 * Finds, within one step, what must be left out for a provider to take the prompt. It tries the likeliest part first.
 * Only what led to a reply is stored with it, so a search that fails costs the session nothing.
 */
export const refusedContent: Feature = {
  async wrapReply(request, next): Promise<Reply> {
    const { context } = request;
    for (let withheld: readonly Withheld[] = []; ; ) {
      try {
        return withheld.length === 0 ? await next(request) : { ...(await next({ ...request, withheld })), withheld };
      } catch (error) {
        if (!(error instanceof ModelFailure)) throw error;
        const { state, run } = context;
        const sent = withhold(state.messages, run.inputAt, withheld);
        const part = suspects(context, error.refusal).find(
          (each) => !withheld.includes(each) && !isSame(withhold(sent, run.inputAt, [each]), sent),
        );
        if (!part) throw error;
        withheld = [...withheld, part];
        context.meter.restart();
        context.output.retrying(0, `A part of the conversation is left out. ${error.message}`);
      }
    }
  },
};

function suspects({ run, agent }: AgentRun, refusal: Refusal | undefined): readonly Withheld[] {
  const isRepeated = run.steps === 0 && run.follows !== undefined;
  // At a run's first step its input is the likely cause, and a filter should not be sent that again and again.
  // But a fallback may answer in the model's place, and then no failed run would ever lead to a wider search.
  const mayBeOlder = run.steps > 0 || isRepeated || agent.definition.fallback !== undefined;
  if (refusal === "image") return IMAGES;
  if (refusal === "text") return [...RECENT, ...(mayBeOlder ? OLDER : [])];
  if (refusal === "unexplained") return [...IMAGES, ...(isRepeated ? [...RECENT, ...OLDER] : [])];
  return [];
}
