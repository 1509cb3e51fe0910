import type { ActionFormat } from "../../core/agent-hooks.js";
import type { Feature } from "../feature.js";

/** Carries a step's tools, calls and results as plain text, for a model that takes no tools. */
export function actionFormat(format: ActionFormat): Feature {
  return { wrapRequest: (call, next) => (call.purpose === "step" ? format.generate(call, next) : next(call)) };
}
