import { messageOf } from "../../core/errors.js";
import { stringifyAnything } from "../../core/json.js";
import { type Degraded, type Fallback, HAND_OVER, type Outage, type RuleReply } from "../../core/resilience.js";
import { RunFailure } from "../../core/run-failure.js";
import { NO_USAGE } from "../../core/usage.js";
import { handOverTool } from "../../tools/ask-human.js";
import type { AnswerForm } from "../../tools/final-answer.js";
import type { AgentRun, Feature, Reply } from "../feature.js";
import { ModelFailure } from "../model/failure.js";
import { routeRequestOf } from "./routing.js";

/** When no model answers, takes the step by the host's rules, by an earlier run's calls, or by a hand-over to a person. */
export function degradation(fallback: Fallback, form: AnswerForm | undefined): Feature {
  return {
    builtIns: fallback.handOver ? [handOverTool()] : [],
    wrapReply: (request, next) =>
      next({ ...request, hasAlternative: true }).catch((error) => {
        if (!(error instanceof ModelFailure) || error.code === "context_overflow") throw error;
        return withoutModel(request.context, fallback, form, error);
      }),
  };
}

async function withoutModel(
  context: AgentRun,
  { rules, earlierPlans, handOver }: Fallback,
  form: AnswerForm | undefined,
  { message: error, refusal }: ModelFailure,
): Promise<Reply> {
  const { messages, ...step } = routeRequestOf(context);
  const lastResults = messages.slice(
    Math.max(
      context.run.inputAt,
      messages.findLastIndex(({ role }) => role === "assistant"),
    ),
  );
  const results = lastResults.flatMap((each) =>
    each.role === "tool" ? { tool: each.name, output: each.content, isError: each.isError } : [],
  );
  const outage: Outage = { run: step.run, step: step.step, input: step.input, messages, error, results };
  let reason = error;
  try {
    const ruled = await rules?.(outage);
    if (ruled) return asReply(context, ruled, { by: "rules", reason });
  } catch (failure) {
    reason += ` The fallback rules failed: ${messageOf(failure)}`;
  }
  const repeated =
    earlierPlans && (await (await import("../earlier-plan/follow.js")).followEarlierPlan(context, outage));
  if (repeated) return asReply(context, repeated, { by: "earlier_plan", reason });
  if (!handOver) throw new RunFailure("model_error", reason, "model_error", refusal);
  const request = outage.input + formAsked(form, context.run.rejections);
  return asReply(context, { calls: [{ name: HAND_OVER, input: { request } }] }, { by: "person", reason });
}

/** A person's answer must fit the agent's output schema too. */
function formAsked(form: AnswerForm | undefined, rejections: number): string {
  if (!form) return "";
  const again = rejections > 0 ? "The last answer did not fit. " : "";
  return `\n\n${again}Answer with JSON that fits this schema: ${JSON.stringify(form.schema)}`;
}

/** It is stored as a model's reply is, so that its calls have the same promises and a model can take over at any step. */
function asReply({ run, output, signal }: AgentRun, reply: RuleReply, degraded: Degraded): Reply {
  signal.throwIfAborted();
  const { text = "", calls: wanted = [] } = reply as { text?: string; calls?: { name: string; input?: unknown }[] };
  const calls = wanted.map(({ name, input = {} }, index) => ({
    id: `call_${run.steps + 1}_${index + 1}`,
    name: String(name),
    arguments: stringifyAnything(input),
  }));
  if (typeof text !== "string" || (!text.trim() && calls.length === 0))
    throw new TypeError("they must return { text } or { calls }");
  output.delta("text", text);
  output.endReply();
  return {
    message: { role: "assistant", text, calls },
    usage: NO_USAGE,
    model: degraded.by,
    why: degraded.reason,
    degraded,
  };
}
