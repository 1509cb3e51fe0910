import type { IncomingHttpHeaders } from "node:http";
import type { Endpoint } from "./endpoint.js";
import { providerError } from "./provider-errors.js";

const LONGEST_ERROR_BODY = 64 * 1024;
/** After a whole reply, the end of the body is worth a short wait, since it lets the connection be used again. */
export const CLOSE_WAIT_MS = 250;

/** Turns the body of a successful response into a value. Whatever it throws rejects the request. */
export interface BodyReader<T> {
  /** Once it has all it needs, it returns how many more milliseconds the rest of the body is worth waiting for. */
  feed(text: string): number | undefined;
  /** Called however the body ended, a broken connection included: the reader knows whether it has enough. */
  end(): T;
}

export function errorReader(endpoint: Endpoint, status: number, headers: IncomingHttpHeaders): BodyReader<never> {
  let text = "";
  function end(): never {
    throw providerError(endpoint, text.slice(0, LONGEST_ERROR_BODY), status, headers);
  }
  return {
    end,
    feed(piece: string): undefined {
      text += piece;
      if (text.length > LONGEST_ERROR_BODY) end();
    },
  };
}
