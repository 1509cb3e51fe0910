import { corrected, windowOf } from "../../context/budget.js";
import { messageOf, type Refusal } from "../../core/errors.js";
import { stringifyAnything } from "../../core/json.js";
import type { Model } from "../../core/model.js";
import { type Degraded, HAND_OVER, type Outage, type RuleReply } from "../../core/resilience.js";
import { NO_USAGE } from "../../core/usage.js";
import type { Withheld } from "../../core/withholding.js";
import { compact } from "../compact.js";
import type { RunExecution } from "../../runtime/execution/execution.js";
import { ModelFailure, RunFailure } from "../../core/run-failure.js";
import { type Answered, callModel } from "../model/call.js";
import { isSwitchedOff, noteFailure, noteSuccess } from "./breaker.js";
import { RefusedContent } from "./refused-content.js";
import { type Choice, chooseModel, stepOf } from "./routing.js";

const MAX_OVERFLOWS_IN_STEP = 5;

export interface Decided extends Answered {
  readonly why?: string;
  readonly degraded?: Degraded;
  readonly withheld?: readonly Withheld[];
}

/** The next reply: from the model that the step is routed to, or else from the first of the agent's fallbacks that has one. */
export async function nextReply(execution: RunExecution): Promise<Decided> {
  const { model, lightModel, fallback } = execution.agent.definition;
  const refused = new RefusedContent(execution);
  if (lightModel || fallback) return climbDown(execution, refused);
  for (;;) {
    try {
      return await askWithinWindow(execution, model, refused);
    } catch (error) {
      if (!(error instanceof ModelFailure) || !refused.leaveOutMore(error.refusal, error.message)) throw error;
    }
  }
}

/** Content is left out only once no model has taken it. */
async function climbDown(execution: RunExecution, refused: RefusedContent): Promise<Decided> {
  const { model: strong, lightModel, fallback = {} } = execution.agent.definition;
  const choice: Choice = lightModel ? await chooseModel(execution, lightModel) : { model: strong };
  const models = [...new Set([choice.model, strong, ...(fallback.models ?? [])])];
  const hasMore = !!(fallback.rules || fallback.earlierPlans || fallback.handOver);
  const causes: string[] = [];
  let refusal: Refusal | undefined;
  for (const [index, model] of models.entries()) {
    // With nothing else to turn to, even a model that is probably down is worth asking.
    if ((hasMore || index < models.length - 1) && isSwitchedOff(model, fallback.breaker)) {
      causes.push(`${model.id} is switched off after failing again and again.`);
      continue;
    }
    try {
      const answered = await askWithinWindow(execution, model, refused);
      noteSuccess(model);
      if (index === 0) return { ...answered, why: choice.why };
      const reason = causes.join(" ");
      return { ...answered, why: reason, ...(model !== strong && { degraded: { by: "fallback_model", reason } }) };
    } catch (error) {
      // What an extension throws, as a guard does, is a decision and not an outage.
      if (!(error instanceof ModelFailure) || (error.code === "context_overflow" && model === strong)) throw error;
      refusal ??= error.refusal;
      if (error.code !== "context_overflow" && !error.refusal) noteFailure(model, error.status);
      causes.push(error.message.includes(model.id) ? error.message : `${model.id}: ${error.message}`);
      if (execution.meter?.hasOutput) execution.feed.retrying(0, error.message);
      execution.meter?.restart();
    }
  }
  const reason = causes.join(" ");
  return refused.leaveOutMore(refusal, reason) ? climbDown(execution, refused) : withoutModel(execution, reason, refusal);
}

/** A prompt that is too long is made smaller, and never sent again as it was. */
async function askWithinWindow(execution: RunExecution, model: Model, refused: RefusedContent): Promise<Decided> {
  const { agent, state, prompter } = execution;
  // Some servers cut a prompt in silence, and the size has so far been checked only against the agent's own model.
  if (model !== agent.definition.model && corrected(prompter.estimate, state.calibration) > windowOf(model, state)) {
    await compact(execution, "size", model);
  }
  for (let overflows = 0; ; overflows++) {
    execution.checkMayStart();
    try {
      const answered = await callModel(execution, model, refused.prompt(model), "step");
      return refused.withheld.length > 0 ? { ...answered, withheld: refused.withheld } : answered;
    } catch (error) {
      const isOverflow = error instanceof RunFailure && error.code === "context_overflow";
      // History is not given up for the light model's sake: the strong one takes the step.
      const mayCompact = model === agent.definition.model || model !== agent.definition.lightModel;
      if (!isOverflow || !mayCompact || overflows >= MAX_OVERFLOWS_IN_STEP) throw error;
      if (execution.meter?.hasOutput) execution.feed.retrying(0, error.message);
      if (!(await compact(execution, "overflow", model, error.message))) throw error;
    }
  }
}

async function withoutModel(execution: RunExecution, error: string, refusal: Refusal | undefined): Promise<Decided> {
  const { rules, earlierPlans, handOver } = execution.agent.definition.fallback ?? {};
  const { messages, ...step } = stepOf(execution);
  const lastResults = messages.slice(
    Math.max(
      execution.run.inputAt,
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
    if (ruled) return asReply(execution, ruled, { by: "rules", reason });
  } catch (failure) {
    reason += ` The fallback rules failed: ${messageOf(failure)}`;
  }
  const repeated = earlierPlans && (await (await import("../earlier-plan/follow.js")).followEarlierPlan(execution, outage));
  if (repeated) return asReply(execution, repeated, { by: "earlier_plan", reason });
  if (!handOver) throw new RunFailure("model_error", reason, "model_error", refusal);
  const request = outage.input + formAsked(execution);
  return asReply(execution, { calls: [{ name: HAND_OVER, input: { request } }] }, { by: "person", reason });
}

/** A person's answer must fit the agent's output schema too. */
function formAsked({ agent, run }: RunExecution): string {
  if (!agent.answerForm) return "";
  const again = run.rejections > 0 ? "The last answer did not fit. " : "";
  return `\n\n${again}Answer with JSON that fits this schema: ${JSON.stringify(agent.answerForm.schema)}`;
}

/** It is stored as a model's reply is, so that its calls have the same promises and a model can take over at any step. */
function asReply({ run, feed, signal }: RunExecution, reply: RuleReply, degraded: Degraded): Decided {
  signal.throwIfAborted();
  const { text = "", calls: wanted = [] } = reply as { text?: string; calls?: { name: string; input?: unknown }[] };
  const calls = wanted.map(({ name, input = {} }, index) => ({
    id: `call_${run.steps + 1}_${index + 1}`,
    name: String(name),
    arguments: stringifyAnything(input),
  }));
  if (typeof text !== "string" || (!text.trim() && calls.length === 0))
    throw new TypeError("they must return { text } or { calls }");
  feed.delta("text", text);
  feed.endReply();
  return {
    message: { role: "assistant", text, calls },
    usage: NO_USAGE,
    model: degraded.by,
    why: degraded.reason,
    degraded,
  };
}
