import type { IncomingHttpHeaders } from "node:http";
import { messageOf, TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { Endpoint } from "../http/endpoint.js";
import { providerError } from "../http/provider-errors.js";

/** The SDK's names for a mistake in the settings or the request, which no second attempt mends. */
const FINAL = /^AI_(Load|InvalidArgument|InvalidPrompt|Unsupported|NoSuch)/;

/** Only the provider's package knows the key, so what may be one is masked where a server repeats it. */
const LONG_WORD = /[\w/+=.-]{16,}/g;
const LIKE_A_KEY = /\bsk-[\w/+=.-]{12,}/g;
const masked = (word: string): string => (/\d/.test(word) || word.startsWith("sk-") ? "[key]" : word);

/** The result has no cause, since the SDK's errors hold the whole request. */
export function translateError(endpoint: Endpoint, error: unknown): TSManusError {
  if (error instanceof TSManusError) return error;
  if (!(error instanceof Error)) return providerError(endpoint, error);
  const { statusCode, responseBody, responseHeaders, isRetryable } = error as Error & Record<string, unknown>;
  if (typeof statusCode === "number" && statusCode >= 300) {
    const headers = (isRecord(responseHeaders) ? responseHeaders : {}) as IncomingHttpHeaders;
    const isAboutKey = statusCode === 401 || statusCode === 403;
    const quote = (text: string): string => endpoint.quote(text.replace(isAboutKey ? LONG_WORD : LIKE_A_KEY, masked));
    return providerError({ ...endpoint, quote }, responseBody || error.message, statusCode, headers);
  }
  // Under a success the request was accepted, and it is the reply that broke.
  const retryable =
    statusCode !== undefined || (typeof isRetryable === "boolean" ? isRetryable : !FINAL.test(error.name));
  return new TSManusError("model_error", `${endpoint.label} failed: ${endpoint.quote(messageOf(error))}`, {
    retryable,
  });
}
