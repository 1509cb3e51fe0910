import { estimateMessage, estimatePrompt, estimateText } from "../../context/tokens.js";
import { visibleTo } from "../../context/vision.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { compose, type ModelCall } from "../../core/extension.js";
import type { AssistantMessage } from "../../core/messages.js";
import type { DeltaKind, Model, ModelReply } from "../../core/model.js";
import { addUsage, NO_USAGE, type Usage, withCost } from "../../core/usage.js";
import type { Drive } from "./drive.js";
import { overBudget, RunFailure, type Unfinished } from "./failure.js";
import { attemptModel } from "./model-attempt.js";
import { modelRetry } from "./model-retry.js";
import type { Prompt } from "./prompt.js";

export interface Answered extends ModelReply {
  readonly usage: Usage;
  /** The model that answered, which middleware may have changed. */
  readonly model: string;
}

/** Counts a reply's tokens while it streams, so that endless reasoning is cut at the budget. */
export class Meter {
  readonly #prompt: Prompt;
  #text = "";
  #tokens = 0;
  #lost = NO_USAGE;

  constructor(prompt: Prompt) {
    this.#prompt = prompt;
  }

  get hasOutput(): boolean {
    return this.#tokens > 0;
  }

  /** Returns the tokens spent so far, by estimate. */
  count(kind: DeltaKind, text: string): number {
    if (kind === "text") this.#text += text;
    this.#tokens += estimateText(text);
    return this.#tokens + this.#lost.input + this.#lost.output;
  }

  restart(): void {
    this.#lost = this.unfinished().usage;
    this.#text = "";
    this.#tokens = 0;
  }

  /** A stream that breaks reports no usage, but its tokens were spent. */
  unfinished(): Unfinished {
    const usage = this.hasOutput ? addUsage(this.#lost, estimated(this.#prompt, this.#tokens)) : this.#lost;
    return { text: this.#text, usage };
  }
}

function estimated(prompt: Prompt, output: number): Usage {
  return { input: Math.ceil(estimatePrompt(prompt)), output: Math.ceil(output), estimated: true };
}

/** One reply, through the host's middleware and the retries. A failure is thrown as the run's failure. */
export async function callModel(
  drive: Drive,
  model: Model,
  prompt: Prompt,
  purpose: ModelCall["purpose"],
): Promise<Answered> {
  const { run, limits, feed, budget } = drive;
  const isShown = purpose === "step";
  const meter = new Meter(prompt);
  let answering = model;
  let streamed = 0;

  function onDelta(kind: DeltaKind, text: string): void {
    if (drive.meter !== meter || drive.signal.aborted) return;
    if (isShown && kind !== "other") feed.delta(kind, text);
    const total = meter.count(isShown ? kind : "other", text);
    budget.streaming += total - streamed;
    streamed = total;
    if (budget.left < 0) drive.stop(overBudget(budget.limit));
  }
  function restart(delayMs: number, reason: string): void {
    meter.restart();
    if (isShown) feed.retrying(delayMs, reason);
  }
  function attempt(call: ModelCall): Promise<ModelReply> {
    if (meter.hasOutput) restart(0, "An extension asked the model again.");
    answering = call.model;
    const seen = drive.state.hasImages ? { ...call, messages: visibleTo(call.model, call.messages) } : call;
    return attemptModel(seen, limits.modelIdleMs);
  }

  drive.meter = meter;
  try {
    const handler = compose([...drive.agent.modelMiddleware, modelRetry(limits.modelRetries, restart)], attempt);
    const reply = await handler({
      ...prompt,
      model,
      run: drive.info,
      step: run.steps + 1,
      purpose,
      traceparent: drive.info.traceparent,
      signal: drive.signal,
      onDelta,
    });
    drive.signal.throwIfAborted();
    const message = wellFormed(reply.message);
    const usage = withCost(reply.usage ?? estimated(prompt, estimateMessage(message)), answering.prices);
    drive.meter = undefined;
    feed.endReply();
    return { message, usage, truncated: reply.truncated, model: answering.id };
  } catch (error) {
    drive.signal.throwIfAborted();
    throw new RunFailure("model_error", messageOf(error), error instanceof TSManusError ? error.code : "model_error");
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
