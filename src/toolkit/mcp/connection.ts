import { untilAborted } from "../../core/abort.js";
import { timerMs } from "../../core/clock.js";
import { QuestionRouter } from "./elicitation/router.js";
import { describeFailure, mayWantSse, wantsOtherHandshake, wasDenied } from "./failures.js";
import type { Link } from "./link.js";
import { ListingClient } from "./listing.js";
import type { McpOptions } from "./options.js";

const CONNECT_TIMEOUT_MS = 60_000;
const MAX_PAGES = 1_000;
const CAPABILITIES = { elicitation: { form: {}, url: {} } };

export interface Connection {
  readonly client: ListingClient;
  readonly link: Link;
  readonly questions: QuestionRouter;
}

/** `sse` is the older handshake, on the transport of 2024. */
type Way = "auto" | "legacy" | "sse";

export function connectTimeoutOf({ connectTimeoutMs = CONNECT_TIMEOUT_MS }: McpOptions): number {
  return timerMs(connectTimeoutMs);
}

/**
 * The protocol has two handshakes. Over HTTP the newer is tried first. A child process gets the older first, since
 * servers of that age may exit or fall silent on any other opening. Rejects with the reason, leaving nothing open.
 */
export async function openConnection(options: McpOptions, closed: AbortSignal): Promise<Connection> {
  const isHttp = "url" in options;
  if (isHttp && options.transport === "sse") return shakeHands(options, "sse", closed);
  const [first, second] = isHttp ? (["auto", "legacy"] as const) : (["legacy", "auto"] as const);
  try {
    return await shakeHands(options, first, closed);
  } catch (error) {
    const { cause } = error as Error;
    if (wantsOtherHandshake(cause)) return shakeHands(options, second, closed);
    if (!isHttp || options.transport || !mayWantSse(cause)) throw error;
    // Where that is not it either, the first answer says more.
    return shakeHands(options, "sse", closed).catch((next: unknown) => Promise.reject(wasDenied(next) ? next : error));
  }
}

async function shakeHands(options: McpOptions, way: Way, closed: AbortSignal): Promise<Connection> {
  const link =
    "url" in options
      ? (await import("./http.js")).httpLink(options, way === "sse")
      : new (await import("./stdio.js")).StdioLink(options);
  const client = new ListingClient(
    { name: "tsmanus", version: "1" },
    {
      versionNegotiation: { mode: way === "auto" ? "auto" : "legacy" },
      capabilities: CAPABILITIES,
      inputRequired: { autoFulfill: false },
      listMaxPages: MAX_PAGES,
      logger: {},
    },
  );
  const questions = new QuestionRouter();
  client.setRequestHandler(
    "elicitation/create",
    ({ params }, { mcpReq }) => questions.route(params, mcpReq.signal) as never,
  );
  const timeout = connectTimeoutOf(options);
  const ended = new AbortController();
  const giveUp = (): void => ended.abort(closed.reason);
  // The SDK times each request, but neither the opening of a stream nor the notification that ends the handshake.
  const timer = setTimeout(() => ended.abort(`it did not answer within ${timeout} ms (connectTimeoutMs)`), timeout);
  closed.addEventListener("abort", giveUp);
  try {
    closed.throwIfAborted();
    await untilAborted(client.connect(link.transport, { timeout }), ended.signal);
    return { client, link, questions };
  } catch (cause) {
    await link.close();
    throw new Error(link.ending() ?? describeFailure(cause), { cause });
  } finally {
    clearTimeout(timer);
    closed.removeEventListener("abort", giveUp);
  }
}
