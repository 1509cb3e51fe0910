import { lookup } from "node:dns/promises";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { hasCode, TSManusError } from "../../core/errors.js";
import type { Allows } from "./allow-list.js";
import { checkedAddresses, parseUrl } from "./guard.js";
import { send } from "./http.js";

const MAX_REDIRECTS = 10;
const REDIRECTS: readonly unknown[] = [301, 302, 303, 307, 308];
const ACCEPT = "text/html, application/xhtml+xml, text/*;q=0.9, */*;q=0.8";

export interface Opened {
  /** Where the redirects led. */
  readonly url: URL;
  readonly response: IncomingMessage;
}

/** Follows redirects, and checks each URL and its addresses before connecting. */
export async function open(given: string, allows: Allows, signal: AbortSignal): Promise<Opened> {
  let location = given;
  let url: URL | undefined;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    let addresses: readonly string[];
    try {
      url = parseUrl(location, url);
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
