/** From least to most. */
export const REASONING_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type ReasoningEffort = (typeof REASONING_EFFORTS)[number];

/** Tokens to think with, for providers that take a number. 1,024 is the least that Anthropic takes. */
export const THINKING_BUDGETS: Readonly<Record<Exclude<ReasoningEffort, "none">, number>> = {
  minimal: 1_024,
  low: 2_048,
  medium: 8_192,
  high: 16_384,
  xhigh: 24_576,
  max: 30_720,
};

/**
 * The level to send for the one that is wanted: the nearest of `taken`, and of two the higher. Reasoning is never
 * switched off unless that is wanted. `undefined` where none is wanted, or the model does not reason.
 */
export function nearestEffort(
  wanted: ReasoningEffort | undefined,
  taken: readonly ReasoningEffort[] = REASONING_EFFORTS,
): ReasoningEffort | undefined {
  if (wanted === undefined) return undefined;
  const distance = (level: ReasoningEffort): number =>
    Math.abs(REASONING_EFFORTS.indexOf(level) - REASONING_EFFORTS.indexOf(wanted) - 0.25);
  return taken.filter((level) => level !== "none" || wanted === "none").sort((a, b) => distance(a) - distance(b))[0];
}
