import { windowOf } from "../context/budget.js";
import { Gauge } from "../context/gauge.js";
import { estimateText, estimateTools } from "../context/tokens.js";
import { FIND_TOOLS } from "../context/tool-offer.js";
import type { Prompt } from "../core/agent-hooks.js";
import { type Fingerprint, fingerprintOf } from "../core/fingerprint.js";
import type { Model, ToolSpec } from "../core/model.js";
import { READ_OUTPUT } from "../core/sources.js";
import type { SessionState } from "../core/state.js";
import { type PreparedAgent, systemFor } from "./prepare.js";

/** Turns a session's state into prompts. The list of tools keeps its identity while it stays the same, and only grows at its end. */
export class Prompter {
  readonly #agent: PreparedAgent;
  readonly #state: SessionState;
  readonly #gauge = new Gauge();
  #tools: readonly ToolSpec[];
  #toolsKey = "0 false";
  #fingerprinted: readonly ToolSpec[] | undefined;
  /** Tools that the next request is the first to offer. */
  newlyOffered: readonly string[] = [];

  constructor(agent: PreparedAgent, state: SessionState) {
    this.#agent = agent;
    this.#state = state;
    this.#tools = agent.offer ? [] : agent.calls.toolbox.specs;
  }

  get tools(): readonly ToolSpec[] {
    const { offer, calls } = this.#agent;
    const { offered, hasHiddenOutput } = this.#state;
    const key = `${offer ? offered.length + this.newlyOffered.length + 1 : 0} ${hasHiddenOutput}`;
    if (key === this.#toolsKey) return this.#tools;
    const own = offer
      ? [calls.toolbox.builtIn(FIND_TOOLS), ...offer.specsOf([...offered, ...this.newlyOffered])]
      : calls.toolbox.specs;
    this.#toolsKey = key;
    this.#tools = hasHiddenOutput ? [...own, calls.toolbox.builtIn(READ_OUTPUT)] : own;
    return this.#tools;
  }

  get turns(): number {
    return this.#gauge.measure(this.#state.messages).turns;
  }

  /** The estimate for the system prompt and the tools. */
  get fixedTokens(): number {
    const { systemTokens, definition } = this.#agent;
    const asText = definition.hooks?.actions?.encode({ system: "", messages: [], tools: this.tools });
    return systemTokens + (asText ? estimateText(asText.system) : estimateTools(this.tools));
  }

  get estimate(): number {
    return this.fixedTokens + this.#gauge.measure(this.#state.messages).tokens;
  }

  /** Gives nothing while the last one that it gave still holds. */
  takeFingerprint(): Fingerprint | undefined {
    const { tools } = this;
    if (tools === this.#fingerprinted) return undefined;
    this.#fingerprinted = tools;
    const { system, definition } = this.#agent;
    const { model } = definition;
    return fingerprintOf(system, tools, { contextWindow: windowOf(model), maxOutputTokens: model.maxOutputTokens });
  }

  build(model: Model): Prompt {
    return { system: systemFor(this.#agent, model), messages: [...this.#state.messages], tools: this.tools };
  }
}
