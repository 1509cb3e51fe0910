import { promptLimit, windowOf } from "../../context/budget.js";
import { messageOf } from "../../core/errors.js";
import { ownText, type UserMessage } from "../../core/messages.js";
import type { Model } from "../../core/model.js";
import type { RouteRequest, RoutingChoice } from "../../core/resilience.js";
import { RunFailure } from "../../core/run-failure.js";
import type { AgentRun, Feature, Reply } from "../feature.js";

const SIMPLE_STEPS = 3;
const SIMPLE_INPUT_CHARS = 200;

interface Choice {
  readonly model: Model;
  readonly why: string;
}

/** Gives the steps of simple tasks to the light model. */
export function routing(light: Model): Feature {
  return {
    async wrapReply(request, next): Promise<Reply> {
      const { model, why } = await chooseModel(request.context, light);
      const reply = await next({ ...request, model });
      return { ...reply, why: reply.why ?? why };
    },
  };
}

export function routeRequestOf({ info, run, state }: AgentRun): RouteRequest {
  const input = ownText(state.messages[run.inputAt] as UserMessage);
  const { duty, estimatedSteps } = run.parent ?? {};
  return { run: info, step: run.steps + 1, input, messages: [...state.messages], duty, estimatedSteps };
}

async function chooseModel(context: AgentRun, light: Model): Promise<Choice> {
  const { agent, state, prompter } = context;
  const { model, route } = agent.definition;
  const request = routeRequestOf(context);
  let chosen: RoutingChoice;
  try {
    chosen = (await route?.(request)) ?? defaultRoute(context, light, request);
    if (chosen.to !== "light" && chosen.to !== "strong")
      throw new TypeError('it must return { to: "light" | "strong", reason }');
  } catch (error) {
    throw new RunFailure("internal_error", `The agent's route function failed: ${messageOf(error)}`);
  }
  if (chosen.to === "strong") return { model, why: String(chosen.reason) };
  const fits = prompter.size <= promptLimit(light, windowOf(light, state));
  return fits
    ? { model: light, why: String(chosen.reason) }
    : { model, why: "The prompt is too long for the light model." };
}

/** It needs no model call, and errs toward the strong model. */
function defaultRoute(
  { agent, state, run }: AgentRun,
  light: Model,
  { duty, estimatedSteps, step, input }: RouteRequest,
): RoutingChoice {
  const strong = (reason: string): RoutingChoice => ({ to: "strong", reason });
  if (duty && duty !== "work") return strong("Planning and reviewing take the strong model.");
  if (agent.calls.toolbox.hasRiskyTools) return strong("The agent can act on the outside world or run code.");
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
