import { REASONING_EFFORTS } from "../../models/effort.js";
import type { Tuning } from "../../models/resolve.js";
import { wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";

/** The effort and the output cap, from the flags or else the environment. */
export function tuningOf(flags: Flags, env: NodeJS.ProcessEnv): Tuning {
  const level = flags.reasoningEffort ?? (env.LLM_REASONING_EFFORT?.trim().toLowerCase() || undefined);
  const reasoningEffort = REASONING_EFFORTS.find((each) => each === level);
  if (level !== reasoningEffort)
    throw wrongCall(`LLM_REASONING_EFFORT must be one of ${REASONING_EFFORTS.join(", ")}.`);
  const cap = String(flags.maxOutputTokens ?? env.LLM_MAX_OUTPUT_TOKENS ?? "").trim();
  if (!/^([1-9]\d{0,14})?$/.test(cap)) throw wrongCall("LLM_MAX_OUTPUT_TOKENS must be a whole number of at least 1.");
  return { reasoningEffort, maxOutputTokens: cap ? Number(cap) : undefined };
}
