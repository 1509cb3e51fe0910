import { estimateMessage, estimatePrompt, estimateText } from "../../context/tokens.js";
import type { Prompt } from "../../core/agent-hooks.js";
import type { DeltaKind, ModelReply } from "../../core/model.js";
import type { RunContext } from "../../core/program.js";
import type { PartialWork } from "../../core/run-failure.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";

/** Counts a reply's tokens while it streams, so that endless reasoning is cut at the budget and broken attempts are paid for. */
export class Meter {
  readonly #setPartialWork: RunContext["setPartialWork"];
  #prompt: Prompt | undefined;
  #text = "";
  #tokens = 0;
  /** Spent on earlier attempts at this reply. */
  #wasted: Usage = NO_USAGE;
  /** The requests for this reply that have failed, and the monotonic time at which the last of them was left behind. */
  failures: { attempts: number; until: number } | undefined;

  constructor({ setPartialWork }: Pick<RunContext, "setPartialWork">) {
    this.#setPartialWork = setPartialWork;
  }

  get hasOutput(): boolean {
    return this.#tokens > 0;
  }

  /** Begins an attempt. The output of the one before counts as wasted. */
  begin(prompt: Prompt): void {
    this.restart();
    this.#prompt = prompt;
    this.#setPartialWork(() => this.#partialWork());
  }

  isCounting(prompt: Prompt): boolean {
    return this.#prompt === prompt;
  }

  /** Returns the tokens spent so far, by estimate. */
  count(kind: DeltaKind, text: string): number {
    if (kind === "text") this.#text += text;
    this.#tokens += estimateText(text);
    return this.#tokens + this.#wasted.input + this.#wasted.output;
  }

  restart(): void {
    this.#wasted = this.#partialWork().usage;
    this.takeBack();
  }

  /** The same attempt sends its pieces anew, so nothing was wasted. */
  takeBack(): void {
    this.#text = "";
    this.#tokens = 0;
  }

  /** Ends the reply. Returns what was spent on attempts that broke off, if any did. */
  end(): Usage | undefined {
    const wasted = this.#wasted;
    this.takeBack();
    this.#wasted = NO_USAGE;
    this.#prompt = this.failures = undefined;
    this.#setPartialWork(undefined);
    return wasted.input ? wasted : undefined;
  }

  /** A stream that breaks reports no usage, but its tokens were spent. */
  #partialWork(): PartialWork {
    const prompt = this.hasOutput && this.#prompt;
    return { text: this.#text, usage: prompt ? addUsage(this.#wasted, estimated(prompt, this.#tokens)) : this.#wasted };
  }
}

/** The provider's counts, or else our estimate. */
export function usageOf(prompt: Prompt, { usage, message }: ModelReply): Usage {
  return usage ?? estimated(prompt, estimateMessage(message));
}

function estimated(prompt: Prompt, output: number): Usage {
  return { input: Math.ceil(estimatePrompt(prompt)), output: Math.ceil(output), estimated: true };
}
