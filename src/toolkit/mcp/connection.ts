import { timerMs } from "../../core/clock.js";
import { describeFailure, wantsOtherHandshake } from "./failures.js";
import type { Link } from "./link.js";
import { ListingClient } from "./listing.js";
import type { McpOptions } from "./options.js";

const CONNECT_TIMEOUT_MS = 60_000;
const MAX_PAGES = 1_000;

export interface Connection {
  readonly client: ListingClient;
  readonly link: Link;
}

export function connectTimeoutOf({ connectTimeoutMs = CONNECT_TIMEOUT_MS }: McpOptions): number {
  return timerMs(connectTimeoutMs);
}

/**
 * The protocol has two handshakes. Over HTTP the newer is tried first. A child process gets the older first, since
 * servers of that age may exit or fall silent on any other opening. Rejects with the reason, leaving nothing open.
 */
export async function openConnection(options: McpOptions, closed: AbortSignal): Promise<Connection> {
  const [first, second] = "url" in options ? (["auto", "legacy"] as const) : (["legacy", "auto"] as const);
  try {
    return await shakeHands(options, first, closed);
  } catch (error) {
    if (!wantsOtherHandshake((error as Error).cause)) throw error;
    return shakeHands(options, second, closed);
  }
}

async function shakeHands(options: McpOptions, mode: "auto" | "legacy", closed: AbortSignal): Promise<Connection> {
  const link =
    "url" in options
      ? (await import("./http.js")).httpLink(options)
      : new (await import("./stdio.js")).StdioLink(options);
  const settings = { versionNegotiation: { mode }, listMaxPages: MAX_PAGES, logger: {} };
  const client = new ListingClient({ name: "tsmanus", version: "1" }, settings);
  const timeout = connectTimeoutOf(options);
  let isLate = false;
  const giveUp = (): void => void link.close();
  // The SDK times each request, but not the notification that ends the handshake.
  const timer = setTimeout(() => {
    isLate = true;
    giveUp();
  }, timeout);
  closed.addEventListener("abort", giveUp);
  try {
    closed.throwIfAborted();
    await client.connect(link.transport, { timeout });
    return { client, link };
  } catch (cause) {
    await link.close();
    const reason = isLate ? `it did not answer within ${timeout} ms (connectTimeoutMs)` : link.ending();
    throw new Error(reason ?? describeFailure(cause), { cause });
  } finally {
    clearTimeout(timer);
    closed.removeEventListener("abort", giveUp);
  }
}
