import type { Refusal } from "../../core/errors.js";
import type { Model } from "../../core/model.js";
import { RunFailure } from "../../core/run-failure.js";

interface Details {
  readonly code?: string;
  readonly refusal?: Refusal;
  readonly outcome?: "skipped" | "too_long";
}

/** The model itself failed, after its retries, and not an extension around it. */
export class ModelFailure extends RunFailure {
  /** The one that was called, which `wrapModel` may have chosen. */
  readonly model: Model;
  /** Present where nothing was sent: the model's breaker is open, or the prompt must be compacted first. */
  readonly outcome: Details["outcome"];

  constructor(model: Model, message: string, { code = "model_error", refusal, outcome }: Details) {
    super("model_error", message, code, refusal);
    this.model = model;
    this.outcome = outcome;
  }
}
