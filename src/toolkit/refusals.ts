import { hasCode } from "../core/errors.js";
import type { ToolContext } from "../core/tool.js";

/** Turns `invalid_input` into a refusal: the model can mend its call, so nothing is retried or counted as a fault. */
export async function refusingBadInput<Result>(ctx: ToolContext, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (hasCode(error, "invalid_input")) ctx.refuse(error.message);
    throw error;
  }
}
