import { isEffect } from "../core/define-tool.js";
import type { CallStatus } from "../core/entries.js";
import { messageOf } from "../core/errors.js";
import { BEFORE_FAULT } from "../core/faults.js";
import type { CallState } from "../core/state.js";
import type { Effect, Tool } from "../core/tool.js";
import type { ParsedArguments } from "./input/arguments.js";
import type { KnownTool } from "./toolbox.js";

const MAX_PROBLEMS = 10;

/** A call whose input is valid. */
export interface Plan {
  readonly call: CallState;
  readonly tool: Tool;
  readonly input: unknown;
  readonly effect: Effect;
}

export interface CallResult {
  readonly status: CallStatus;
  readonly output: string;
}

export function effectOf(tool: Tool, input: unknown): Effect {
  const effect = typeof tool.effect === "function" ? tool.effect(input as never) : tool.effect;
  if (!isEffect(effect)) throw new TypeError(`its effect function returned ${String(effect)}`);
  return effect;
}

export function invalid(problem: string): CallResult {
  return { status: "invalid", output: `Not run. ${problem}` };
}

/** Gives the plan, or a result that tells the model how to mend the call. */
export async function planCall(call: CallState, known: KnownTool, parsed: ParsedArguments): Promise<Plan | CallResult> {
  if (parsed.problem !== undefined && !parsed.withBigInts) return invalid(parsed.problem);
  const { tool, schema } = known;
  try {
    // A call that has been put to a person, or has started, was accepted as it is.
    const isNew = call.asked === 0 && !call.started;
    const written = parsed.problem === undefined ? parsed.value : parsed.withBigInts;
    const validated = await schema.validate(call.edit ? { ...written, ...call.edit } : written, isNew);
    if (!validated.problems) return { call, tool, input: validated.value, effect: effectOf(tool, validated.value) };
    const problems = validated.problems.slice(0, MAX_PROBLEMS).map((problem) => `- ${problem}`);
    // Without the schema: the prompt has it, and a small model copies its keywords into the next call.
    return invalid(`Fix these arguments, and send the whole call of ${tool.name} again:\n${problems.join("\n")}`);
  } catch (error) {
    return invalid(`${tool.name} ${BEFORE_FAULT.schema}${messageOf(error)}`);
  }
}
