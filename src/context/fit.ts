import { clip } from "../core/text.js";
import { estimateText } from "./tokens.js";

/** The text's head and tail, in about `tokens` at most. */
export function clipToTokens(text: string, tokens: number): string {
  let clipped = text;
  for (let chars = text.length; chars > 0 && estimateText(clipped) > tokens; clipped = clip(text, chars)) {
    chars = Math.floor(Math.min(chars * 0.9, (chars * Math.max(tokens, 0)) / estimateText(clipped)));
  }
  return clipped;
}

/** The largest cap on each size that brings their sum within `total`, so that only the largest are cut. */
export function fairCap(sizes: readonly number[], total: number): number {
  let left = total;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return share;
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}
