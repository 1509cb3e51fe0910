import type { Prompt } from "../../core/agent-hooks.js";
import type { Refusal } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import { isSame, type Withheld, withhold } from "../../core/withholding.js";
import type { RunExecution } from "../../runtime/execution/execution.js";

const IMAGES: readonly Withheld[] = ["new_images", "images"];
const RECENT: readonly Withheld[] = ["new_output", "unanswered", "last_reply"];
const OLDER: readonly Withheld[] = ["output", "history"];

/**
 * Finds, within one step, what must be left out for a provider to take the prompt. It tries the likeliest part first.
 * Only what led to a reply is stored with it, so a search that fails costs the session nothing.
 */
export class RefusedContent {
  readonly withheld: Withheld[] = [];
  readonly #execution: RunExecution;

  constructor(execution: RunExecution) {
    this.#execution = execution;
  }

  prompt(model: Model): Prompt {
    const prompt = this.#execution.prompter.build(model);
    return this.withheld.length > 0 ? { ...prompt, messages: this.#without(this.withheld) } : prompt;
  }

  /** Leaves out one more part. False where none is left to try. */
  leaveOutMore(refusal: Refusal | undefined, reason: string): boolean {
    const { feed, meter } = this.#execution;
    const sent = this.#without(this.withheld);
    const next = this.#suspects(refusal).find((part) => !isSame(this.#without([...this.withheld, part]), sent));
    if (!next) return false;
    this.withheld.push(next);
    meter?.restart();
    feed.retrying(0, `A part of the conversation is left out. ${reason}`);
    return true;
  }

  #suspects(refusal: Refusal | undefined): readonly Withheld[] {
    const { run, agent } = this.#execution;
    const isRepeated = run.steps === 0 && run.follows !== undefined;
    // At a run's first step its input is the likely cause, and a filter should not be sent that again and again.
    // But a fallback may answer in the model's place, and then no failed run would ever lead to a wider search.
    const mayBeOlder = run.steps > 0 || isRepeated || agent.definition.fallback !== undefined;
    if (refusal === "image") return IMAGES;
    if (refusal === "text") return [...RECENT, ...(mayBeOlder ? OLDER : [])];
    if (refusal === "unexplained") return [...IMAGES, ...(isRepeated ? [...RECENT, ...OLDER] : [])];
    return [];
  }

  #without(parts: readonly Withheld[]): Prompt["messages"] {
    const { state, run } = this.#execution;
    return withhold(state.messages, run.inputAt, parts);
  }
}
