import { windowOf } from "../../context/budget.js";
import type { Prompt } from "../../core/agent-hooks.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import type { Handler, ModelCall } from "../../core/extension.js";
import type { AssistantMessage } from "../../core/messages.js";
import type { DeltaKind, ModelReply } from "../../core/model.js";
import { overBudget, RunFailure } from "../../core/run-failure.js";
import { withCost } from "../../core/usage.js";
import type { Reply, ReplyRequest } from "../feature.js";
import { ModelFailure } from "./failure.js";
import { usageOf } from "./meter.js";

/**
 * One reply, through the host's middleware and then the features' `wrapRequest`. A failure is thrown as the run's
 * failure. The caller ends the metering.
 */
export async function callModel(origin: ReplyRequest, prompt: Prompt, purpose: ModelCall["purpose"]): Promise<Reply> {
  const { context, model } = origin;
  const { agent, run, info, output, budget, meter, signal } = context;
  const isShown = purpose === "step";
  let called = model;
  let passedTools = prompt.tools;
  let streamed = 0;
  let failed: { readonly error: unknown; readonly outcome: ModelFailure["outcome"] } | undefined;

  function onDelta(kind: DeltaKind, text: string): void {
    if (!meter.isCounting(prompt) || signal.aborted) return;
    if (isShown && kind !== "other") output.delta(kind, text);
    const total = meter.count(isShown ? kind : "other", text);
    budget.streaming += total - streamed;
    streamed = total;
    if (budget.left < 0) context.fail(overBudget(budget.limit));
  }
  function onRestart(): void {
    if (!meter.isCounting(prompt) || signal.aborted) return;
    meter.takeBack();
    if (isShown) output.retrying(0, "The text so far was the model's reasoning.");
  }
  function restart(delayMs: number, reason: string): void {
    meter.restart();
    if (isShown) output.retrying(delayMs, reason);
  }
  function fail(error: unknown, outcome?: ModelFailure["outcome"]): never {
    failed = { error, outcome };
    throw error;
  }
  /** Notes the tools at each layer, since any of them may answer without calling the next. */
  function layer(depth: number): Handler<ModelCall, ModelReply> {
    return async (call) => {
      passedTools = call.tools;
      const middleware = agent.modelMiddleware[depth];
      if (middleware) return middleware(call, layer(depth + 1));
      if (meter.hasOutput) restart(0, "An extension asked the model again.");
      const admission = context.admitModelCall?.(call.model);
      if (admission) await admission;
      called = call.model;
      const reply = await agent.request({ ...call, origin, fail, restart });
      return depth === 0 ? reply : priced(reply);
    };
  }
  function priced(reply: ModelReply): ModelReply & Pick<Reply, "usage"> {
    checkWellFormed(reply.message);
    return { ...reply, usage: withCost(usageOf(prompt, reply), called.prices) };
  }

  const tools = isShown && agent.modelMiddleware.length > 0 ? context.prompter.callableTools : prompt.tools;
  meter.begin(prompt);
  try {
    const { traceparent } = info;
    const step = run.steps + 1;
    const call = { ...prompt, tools, model, run: info, step, purpose, traceparent, signal, onDelta, onRestart };
    const reply = await layer(0)(call);
    signal.throwIfAborted();
    const { message, usage, truncated } = priced(reply);
    output.endReply();
    const kept = passedTools === tools ? undefined : new Set(passedTools.map(({ name }) => name));
    const isSwapped = called !== model && model === agent.definition.model;
    return {
      message,
      usage,
      truncated,
      model: called.id,
      hiddenTools: kept && tools.flatMap(({ name }) => (kept.has(name) ? [] : name)),
      swapped: isSwapped
        ? { id: called.id, contextWindow: windowOf(called), maxOutputTokens: called.maxOutputTokens }
        : undefined,
    };
  } catch (error) {
    signal.throwIfAborted();
    const {
      code = "model_error",
      refusal,
      cause,
    } = error instanceof TSManusError ? error : ({} as Partial<TSManusError>);
    throw failed && (failed.error === error || failed.error === cause)
      ? new ModelFailure(called, messageOf(error), { code, refusal, outcome: failed.outcome })
      : new RunFailure("model_error", messageOf(error), code);
  } finally {
    budget.streaming -= streamed;
  }
}

/** A host's own model or middleware made this reply, and once stored it is in every later request. */
function checkWellFormed(message: AssistantMessage): void {
  const isValid =
    message?.role === "assistant" &&
    typeof message.text === "string" &&
    Array.isArray(message.calls) &&
    message.calls.every((call) => [call.id, call.name, call.arguments].every((field) => typeof field === "string"));
  if (isValid) return;
  throw new TypeError('A reply\'s message must be { role: "assistant", text, calls: [{ id, name, arguments }] }.');
}
