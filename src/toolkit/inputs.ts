import { z } from "zod";
import { hasCode } from "../core/errors.js";
import { isRecord } from "../core/json.js";
import type { ToolContext } from "../core/tool.js";

/** Takes `null` for an absent argument, as many models send it, without offering it in the JSON Schema. */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.preprocess(withoutNulls, z.object(shape));
}

export function withoutNulls(input: unknown): unknown {
  return isRecord(input) ? Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null)) : input;
}

/** Turns `invalid_input` into a refusal: the model can mend its call, so nothing is retried or counted as a fault. */
export async function refusingBadInput<Result>(ctx: ToolContext, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (hasCode(error, "invalid_input")) ctx.refuse(error.message);
    throw error;
  }
}
