import { ClientError, createClient } from "../../../src/client.js";
import { Cell, keptCell } from "../state/cell.js";

export const MAX_PAGE = 500;

export const token = keptCell("sessionStorage", "token");
export const isSignedOut = new Cell(false);

export const client = createClient({
  // The page is served from wherever the server is mounted.
  url: ".",
  token: () => token.value,
  // A person is waiting, and can try again.
  retry: { attempts: 3, delayMs: 300, maxDelayMs: 2_000 },
  async fetch(url, init): Promise<Response> {
    const response = await fetch(url, { ...init, cache: "no-store" });
    if (response.status === 401) isSignedOut.set(true);
    return response;
  },
});

/** A page stays open, so it outwaits a fault of the server too. */
export function canPass(error: unknown): boolean {
  return error instanceof ClientError && (error.retryable || error.status >= 500);
}
