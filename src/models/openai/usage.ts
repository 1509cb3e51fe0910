import { isRecord } from "../../core/json.js";
import { type Usage, usageOf } from "../../core/usage.js";

/** `undefined` for the empty or all-zero figure that some servers put in every chunk. */
export function readUsage(raw: unknown, hasCost: boolean = false): Usage | undefined {
  const input = count(raw, "prompt_tokens");
  // Gemini leaves its thinking out of `completion_tokens`, but bills it and counts it in the total.
  const output = Math.max(count(raw, "completion_tokens"), input && count(raw, "total_tokens") - input);
  if (!isRecord(raw) || input + output === 0) return undefined;
  const cached =
    count(raw.prompt_tokens_details, "cached_tokens") ||
    count(raw, "prompt_cache_hit_tokens") ||
    count(raw, "cached_tokens");
  const reasoning =
    count(raw.completion_tokens_details, "reasoning_tokens") || output - (count(raw, "completion_tokens") || output);
  const cacheWritten = count(raw.prompt_tokens_details, "cache_write_tokens");
  return usageOf({ input, output, cached, cacheWritten, reasoning, cost: hasCost ? count(raw, "cost") : 0 });
}

function count(holder: unknown, key: string): number {
  const value = isRecord(holder) ? Number(holder[key]) : 0;
  return Number.isFinite(value) && value > 0 ? value : 0;
}
