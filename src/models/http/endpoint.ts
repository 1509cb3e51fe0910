import { TSManusError } from "../../core/errors.js";
import { withoutMarks } from "../../core/large-integers.js";

const SECRET_NAME = /key|token|auth|secret|sig|cookie|password|code/i;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t -~\x80-\xff]*$/;
const LONGEST_QUOTE = 400;

/** Where a provider's requests go, and what may be said about it in an error. */
export interface Endpoint {
  readonly url: URL;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** The URL without its query, which may hold a key. */
  readonly label: string;
  /** Where the user sets the key, such as `ARK_API_KEY`. */
  readonly keySetting: string;
  /** Makes the server's words fit for a message: one short line, without control characters or our secrets. */
  quote(text: string): string;
}

/** `setting` names the source of `text`. The text itself is never repeated: it may be a key in the wrong place. */
export function parseUrl(text: unknown, setting: string): URL {
  const url = typeof text === "string" && URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new TSManusError("invalid_config", `${setting} must be a URL that starts with http:// or https://.`);
  }
  if (url.username || url.password) {
    throw new TSManusError("invalid_config", `${setting} must not hold a user or password. Use a key or a header.`);
  }
  return url;
}

/** Adds `path` to a base URL unless it ends with it already. The query stays. */
export function withPath(base: URL, path: string): URL {
  const url = new URL(base);
  const prefix = url.pathname.replace(/\/+$/, "");
  url.pathname = prefix.endsWith(path) ? prefix : prefix + path;
  url.hash = "";
  return url;
}

/** Of two headers whose names differ only in case, the later one wins. */
export function createEndpoint(url: URL, given: Readonly<Record<string, string>>, keySetting: string): Endpoint {
  const headers: Record<string, string> = { "content-type": "application/json", "user-agent": "tsmanus" };
  for (const [name, value] of Object.entries(given)) {
    checkHeader(name, value);
    headers[name.toLowerCase()] = value;
  }
  const secrets = [...Object.entries(headers), ...url.searchParams]
    .filter(([name]) => SECRET_NAME.test(name))
    .map(([, value]) => value.replace(/^(Bearer|Basic) +/i, "").trim())
    .filter((secret) => secret !== "");
  return { url, headers, label: url.origin + url.pathname, keySetting, quote: (text) => quote(text, secrets) };
}

function checkHeader(name: string, value: unknown): void {
  const shown = JSON.stringify(name);
  if (/^(content-length|transfer-encoding|accept-encoding|keep-alive|upgrade|expect)$/i.test(name)) {
    throw new TSManusError("invalid_config", `The header ${shown} is set for each request. Leave it out.`);
  }
  if (!HEADER_NAME.test(name) || typeof value !== "string" || !HEADER_VALUE.test(value)) {
    throw new TSManusError("invalid_config", `The header ${shown} needs a plain name and one line of ASCII text.`);
  }
}

function quote(text: string, secrets: readonly string[]): string {
  let safe = withoutMarks(text);
  for (const secret of secrets) {
    for (const form of [secret, encodeURIComponent(secret), secret.replaceAll("/", "\\/")]) {
      const literal = form.replace(/[^\w]/g, "\\$&");
      // A placeholder key such as "x" must not eat that letter out of every word.
      safe = safe.replace(new RegExp(form.length < 8 ? `(?<!\\w)${literal}(?!\\w)` : literal, "g"), "[key]");
    }
  }
  const line = safe.replace(/[\s\p{Cc}\p{Cf}]+/gu, " ").trim();
  return line.length > LONGEST_QUOTE ? `${line.slice(0, LONGEST_QUOTE)}…` : line;
}
