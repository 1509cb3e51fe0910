import type { ReasoningEffort } from "../effort.js";
import type { SchemaForm } from "../schemas/forms.js";

/** How one provider's API differs from the common form. */
export interface Dialect {
  /** Defaults to `max_tokens`. */
  readonly capField?: "max_completion_tokens";
  /** It refuses a turn of calls without `reasoning_content`, even one that another model made. */
  readonly needsReasoning?: boolean;
  /** It refuses a turn of calls without a thought signature, even one that another model made. */
  readonly needsSignature?: boolean;
  /** Defaults to `standard`. */
  readonly schemaForm?: SchemaForm;
  /** The wait for each chunk, where the server is slow by nature. */
  readonly idleMs?: number;
  /** The levels of effort that it takes, for a model whose own are not known. Defaults to all. */
  readonly efforts?: readonly ReasoningEffort[];
  /** Reasoning is switched on and off by `thinking`, and there is no effort of `none`. It takes no `reasoning.summary`. */
  readonly hasThinkingSwitch?: boolean;
  /** The fields of Chat Completions that set an effort. Defaults to `reasoning_effort`. */
  readonly effortFields?: (effort: ReasoningEffort) => object;
  /** More fields for each request to this model. */
  readonly fieldsFor?: (model: string) => object | false;
  /** Its usage has `cost`, in US dollars. */
  readonly reportsCost?: boolean;
}

/** Who is being spoken to. */
export interface ModelDialect extends Dialect {
  /** A preset's name, or else the server's host. Its fields are stored under this key of `echo`. */
  readonly provider: string;
  readonly model: string;
}

/** The fields that set an effort, where `level` gives those that name its level. */
export function effortFields(
  { hasThinkingSwitch }: Dialect,
  effort: ReasoningEffort | undefined,
  level: (effort: ReasoningEffort) => object,
): object | undefined {
  if (effort === undefined) return undefined;
  if (!hasThinkingSwitch) return level(effort);
  return effort === "none" ? { thinking: { type: "disabled" } } : { thinking: { type: "enabled" }, ...level(effort) };
}
