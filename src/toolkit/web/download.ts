import { lookup } from "node:dns/promises";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { MIMEType } from "node:util";
import { hasCode, TSManusError } from "../../core/errors.js";
import type { Allows } from "./allow-list.js";
import { checkedAddresses, parseUrl } from "./guard.js";
import { type Body, readBody, send } from "./http.js";

const MAX_REDIRECTS = 10;
const REDIRECTS: readonly unknown[] = [301, 302, 303, 307, 308];
const ACCEPT = "text/html, application/xhtml+xml, text/*;q=0.9, */*;q=0.8";

export interface Fetch {
  readonly url: string;
  readonly allows: Allows;
  /** For a body that is of use only when whole. */
  readonly maxFileBytes: number;
  /** Throws `invalid_input` to stop a redirect, before its host is looked up. */
  readonly checkRedirect: (first: URL, next: URL) => Promise<void>;
}

export interface Download extends Body {
  /** Where the redirects led. */
  readonly url: URL;
  readonly type: MIMEType | undefined;
}

/** What another attempt would not change is `invalid_input`. `limitFor` may throw, and then the body is not read. */
export async function download(
  fetch: Fetch,
  limitFor: (url: URL, type: MIMEType | undefined) => number,
  signal: AbortSignal,
): Promise<Download> {
  const { url, response } = await open(fetch, signal);
  try {
    checkStatus(url, response);
    const type = typeOf(response);
    return { url, type, ...(await readBody(response, limitFor(url, type))) };
  } finally {
    response.destroy();
  }
}

/** Follows redirects, and checks each URL and its addresses before connecting. */
async function open(
  { url: given, allows, checkRedirect }: Fetch,
  signal: AbortSignal,
): Promise<{ url: URL; response: IncomingMessage }> {
  let location = given;
  let url: URL | undefined;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    let addresses: readonly string[];
    try {
      url = parseUrl(location, url);
      // The result names the URL, and must not repeat a part that no server has seen.
      url.hash = "";
      if (redirects > 0) await checkRedirect(parseUrl(given), url);
      addresses = await checkedAddresses(url, allows, (host) => lookUp(host, signal));
    } catch (error) {
      if (redirects === 0 || !hasCode(error, "invalid_input")) throw error;
      throw new TSManusError("invalid_input", `The page redirects, and that was not followed: ${error.message}`);
    }
    const response = await send({ url, addresses, headers: { accept: ACCEPT }, signal });
    if (!REDIRECTS.includes(response.statusCode) || !response.headers.location) return { url, response };
    // Node reads headers as Latin-1, and servers write paths in UTF-8.
    location = Buffer.from(response.headers.location, "latin1").toString();
    response.destroy();
  }
  throw new TSManusError("invalid_input", `${given} redirects more than ${MAX_REDIRECTS} times.`);
}

/** The system's resolver cannot be stopped, only left behind. */
async function lookUp(host: string, signal: AbortSignal): Promise<string[]> {
  signal.throwIfAborted();
  const aborted = once(signal, "abort").then(() => Promise.reject(signal.reason));
  try {
    return (await Promise.race([lookup(host, { all: true }), aborted])).map(({ address }) => address);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "ENOTFOUND") throw cause;
    throw new TSManusError("invalid_input", `There is no host ${host}. Check the URL.`, { cause });
  }
}

function typeOf(response: IncomingMessage): MIMEType | undefined {
  try {
    return new MIMEType(response.headers["content-type"] ?? "");
  } catch {
    return undefined;
  }
}

function checkStatus(url: URL, { statusCode = 0 }: IncomingMessage): void {
  if (statusCode >= 200 && statusCode < 300) return;
  const problem = `${url} answered with status ${statusCode}.`;
  throw statusCode >= 500 || statusCode === 429 ? new Error(problem) : new TSManusError("invalid_input", problem);
}
