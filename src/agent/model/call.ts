import { estimateMessage, estimatePrompt } from "../../context/tokens.js";
import { visibleTo } from "../../context/vision.js";
import type { Prompt } from "../../core/agent-hooks.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { compose, type ModelCall } from "../../core/extension.js";
import type { AssistantMessage } from "../../core/messages.js";
import type { DeltaKind, Model, ModelReply } from "../../core/model.js";
import { NO_USAGE, type Usage, withCost } from "../../core/usage.js";
import { slowDown, throttleOf } from "./throttle.js";
import type { RunExecution } from "../../runtime/execution/execution.js";
import { ModelFailure, overBudget, RunFailure } from "../../core/run-failure.js";
import { estimated, Meter } from "./meter.js";
import { attemptModel } from "./attempt.js";
import { modelRetry } from "../features/retry.js";

export interface Answered extends ModelReply {
  readonly usage: Usage;
  /** The model that answered, which middleware may have changed. */
  readonly model: string;
}

/** One reply, through the host's middleware and the retries. A failure is thrown as the run's failure. The caller ends the metering. */
export async function callModel(
  execution: RunExecution,
  model: Model,
  prompt: Prompt,
  purpose: ModelCall["purpose"],
): Promise<Answered> {
  const { run, limits, feed, budget } = execution;
  const isShown = purpose === "step";
  const actions = isShown ? execution.agent.definition.hooks?.actions : undefined;
  const meter = new Meter(prompt, execution.meter?.unfinished().usage);
  let answering = model;
  let streamed = 0;
  let modelError: unknown;

  function onDelta(kind: DeltaKind, text: string): void {
    if (execution.meter !== meter || execution.signal.aborted) return;
    if (isShown && kind !== "other") feed.delta(kind, text);
    const total = meter.count(isShown ? kind : "other", text);
    budget.streaming += total - streamed;
    streamed = total;
    if (budget.left < 0) execution.stop(overBudget(budget.limit));
  }
  function onRestart(): void {
    if (execution.meter !== meter || execution.signal.aborted) return;
    meter.takeBack();
    if (isShown) feed.retrying(0, "The text so far was the model's reasoning.");
  }
  function restart(delayMs: number, reason: string): void {
    meter.restart();
    if (isShown) feed.retrying(delayMs, reason);
  }
  async function attempt(call: ModelCall): Promise<ModelReply> {
    if (meter.hasOutput) restart(0, "An extension asked the model again.");
    answering = call.model;
    const seen = execution.state.hasImages ? { ...call, messages: visibleTo(call.model, call.messages) } : call;
    const throttle = throttleOf(call.model);
    const tokens = call.model.rateLimit?.tokensPerMinute ? estimatePrompt(seen) : 0;
    const ticket = throttle && (await throttle.enter(execution.info.tenant, tokens, call.signal).catch(failed));
    const send = (request: ModelCall): Promise<ModelReply> => attemptModel(request, limits.modelIdleMs);
    const reply = await (actions ? actions.generate(seen, send) : send(seen)).catch(failed);
    const { input, output } = ticket ? (reply.usage ?? estimated(seen, estimateMessage(reply.message))) : NO_USAGE;
    if (ticket) throttle.settle(ticket, input + output);
    return reply;
  }
  function failed(error: unknown): never {
    modelError = error;
    if (error instanceof TSManusError && error.retryable && error.status === 429)
      slowDown(answering, error.retryAfterMs);
    throw error;
  }

  execution.meter = meter;
  try {
    const handler = compose([...execution.agent.modelMiddleware, modelRetry(limits.modelRetries, restart)], attempt);
    const reply = await handler({
      ...prompt,
      model,
      run: execution.info,
      step: run.steps + 1,
      purpose,
      traceparent: execution.info.traceparent,
      signal: execution.signal,
      onDelta,
      onRestart,
    });
    execution.signal.throwIfAborted();
    const message = wellFormed(reply.message);
    const usage = withCost(reply.usage ?? estimated(prompt, estimateMessage(message)), answering.prices);
    feed.endReply();
    return { message, usage, truncated: reply.truncated, model: answering.id };
  } catch (error) {
    execution.signal.throwIfAborted();
    const {
      code = "model_error",
      status,
      refusal,
      cause,
    } = error instanceof TSManusError ? error : ({} as Partial<TSManusError>);
    const isModels = modelError !== undefined && (modelError === error || modelError === cause);
    throw isModels
      ? new ModelFailure(messageOf(error), code, status, refusal)
      : new RunFailure("model_error", messageOf(error), code);
  } finally {
    budget.streaming -= streamed;
  }
}

/** A host's own model or middleware made this reply, and once stored it is in every later request. */
function wellFormed(message: AssistantMessage): AssistantMessage {
  const isValid =
    message?.role === "assistant" &&
    typeof message.text === "string" &&
    Array.isArray(message.calls) &&
    message.calls.every((call) => [call.id, call.name, call.arguments].every((field) => typeof field === "string"));
  if (isValid) return message;
  throw new TypeError('A reply\'s message must be { role: "assistant", text, calls: [{ id, name, arguments }] }.');
}
