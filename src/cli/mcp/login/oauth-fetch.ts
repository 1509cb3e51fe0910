import type { FetchLike } from "@modelcontextprotocol/client";
import { fetch, type RequestInit } from "undici";
import { dispatcherFor } from "../../../toolkit/mcp/http.js";

const TIMEOUT_MS = 30_000;
const MAX_BYTES = 1_000_000;

/** For the short requests of a sign-in, which go to several hosts. They carry none of the server's own headers. */
export const oauthFetch: FetchLike = async (target, init = {}) => {
  const dispatcher = dispatcherFor(new URL(target), { maxResponseSize: MAX_BYTES });
  try {
    const headers = [...new Headers(init.headers)];
    const settings = { redirect: "manual", ...init, headers, dispatcher, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const response = await fetch(target, settings as RequestInit);
    // The SDK knows a response only as Node's own class.
    return new Response((await response.text()) || null, { status: response.status, headers: [...response.headers] });
  } finally {
    await dispatcher.destroy();
  }
};
