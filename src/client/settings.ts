import type { ClientOptions } from "./api.js";
import { ClientError } from "./errors.js";

/** A longer timer would fire at once. */
export const MAX_TIMER_MS: number = 2 ** 31 - 1;

export interface Settings extends Pick<ClientOptions, "token" | "headers"> {
  /** Ends in `/v1/`. */
  readonly base: string;
  readonly fetch: NonNullable<ClientOptions["fetch"]>;
  readonly timeoutMs: number;
  readonly attempts: number;
  readonly delayMs: number;
  readonly maxDelayMs: number;
}

export function settingsOf({ url, token, headers, fetch: given, timeoutMs, retry }: ClientOptions): Settings {
  return {
    base: baseOf(url),
    token,
    headers,
    // A browser's `fetch` throws if it is called as another object's method.
    fetch: (target, init) => (given ?? fetch)(target, init),
    timeoutMs: positive("timeoutMs", timeoutMs ?? 35_000),
    attempts: positive("retry.attempts", retry?.attempts ?? 6),
    delayMs: positive("retry.delayMs", retry?.delayMs ?? 500),
    maxDelayMs: positive("retry.maxDelayMs", retry?.maxDelayMs ?? 10_000),
  };
}

function baseOf(url: string | URL): string {
  const page = (globalThis as { location?: { href: string } }).location?.href;
  const parsed = url !== undefined && URL.canParse(String(url), page) ? new URL(url, page) : undefined;
  if (parsed && /^https?:$/.test(parsed.protocol)) return `${parsed.origin}${parsed.pathname.replace(/\/$/, "")}/v1/`;
  throw new ClientError("invalid_config", 'url: must be like "http://127.0.0.1:18080".', { field: "url" });
}

function positive(field: string, value: number): number {
  if (typeof value === "number" && value >= 1) return Math.min(value, MAX_TIMER_MS);
  throw new ClientError("invalid_config", `${field}: must be a number, 1 or more.`, { field });
}
