import { corrected, promptLimit, windowOf } from "../../context/budget.js";
import { messageOf } from "../../core/errors.js";
import { ownText, type UserMessage } from "../../core/messages.js";
import type { Model } from "../../core/model.js";
import type { Route, RouteRequest } from "../../core/resilience.js";
import type { RunExecution } from "../../runtime/execution/execution.js";
import { RunFailure } from "../../core/run-failure.js";

const SIMPLE_STEPS = 3;
const SIMPLE_INPUT_CHARS = 200;

export interface Choice {
  readonly model: Model;
  /** Absent where there was nothing to choose from. */
  readonly why?: string;
}

export function stepOf({ info, run, state }: RunExecution): RouteRequest {
  const input = ownText(state.messages[run.inputAt] as UserMessage);
  const { duty, estimatedSteps } = run.parent ?? {};
  return { run: info, step: run.steps + 1, input, messages: [...state.messages], duty, estimatedSteps };
}

export async function chooseModel(execution: RunExecution, light: Model): Promise<Choice> {
  const { agent, state, prompter } = execution;
  const { model, route } = agent.definition;
  const request = stepOf(execution);
  let chosen: Route;
  try {
    chosen = (await route?.(request)) ?? defaultRoute(execution, light, request);
    if (chosen.to !== "light" && chosen.to !== "strong")
      throw new TypeError('it must return { to: "light" | "strong", reason }');
  } catch (error) {
    throw new RunFailure("internal_error", `The agent's route function failed: ${messageOf(error)}`);
  }
  if (chosen.to === "strong") return { model, why: String(chosen.reason) };
  const fits = corrected(prompter.estimate, state.calibration) <= promptLimit(light, windowOf(light, state));
  return fits
    ? { model: light, why: String(chosen.reason) }
    : { model, why: "The prompt is too long for the light model." };
}

/** It needs no model call, and errs toward the strong model. */
function defaultRoute(
  { agent, state, run }: RunExecution,
  light: Model,
  { duty, estimatedSteps, step, input }: RouteRequest,
): Route {
  const strong = (reason: string): Route => ({ to: "strong", reason });
  if (duty && duty !== "work") return strong("Planning and reviewing take the strong model.");
  if (agent.hasRiskyTools) return strong("The agent can act on the outside world or run code.");
  if (step > SIMPLE_STEPS) return strong(`The task has taken more than ${SIMPLE_STEPS} steps.`);
  const hasStumbled = state.messages.slice(run.inputAt).some((message) => message.role === "tool" && message.isError);
  if (hasStumbled || run.rejections > 0) return strong("A call or an answer has gone wrong.");
  if (state.hasImages && light.vision === false) return strong("The light model cannot see images.");
  const isSimple = duty
    ? (estimatedSteps ?? Number.POSITIVE_INFINITY) <= SIMPLE_STEPS
    : input.length <= SIMPLE_INPUT_CHARS;
  if (isSimple) return { to: "light", reason: duty ? "The plan expects few steps." : "The request is short." };
  return strong(duty ? "The task is long, or has been tried before." : "The request is long.");
}
