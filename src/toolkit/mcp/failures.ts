import { ProtocolError, SdkHttpError } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";

/** JSON-RPC's codes for a request that cannot be parsed, is not valid, or names nothing that exists. */
const REJECTING_CODES: readonly number[] = [-32700, -32600, -32601, -32602];
const REJECTING_STATUSES: readonly number[] = [400, 404, 405, 406, 413, 415, 429];
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const UNSUPPORTED_VERSION = -32022;
/** The server has not acted, and wants its user to open a page first, as to sign in. */
const WANTS_VISIT = -32042;
const NO_SUCH_RESOURCE = -32002;
/** What a server of the older transport answers to a POST at its stream's URL. */
const NOT_STREAMABLE: readonly number[] = [400, 404, 405];
const MAX_CAUSES = 4;
const LOST_REPLY =
  /\b(ECONNRESET|ETIMEDOUT|socket hang up|fetch failed|timed out|ReadTimeout|aborted due to timeout|timeout of \d+ms exceeded|deadline exceeded|connection (reset|aborted)|server disconnected|gateway time-?out)\b/i;
const FIRST_LINE_CHARS = 1_000;

/** The request was held back, or the server denied access to it. The message is the whole reason. */
export class NotSent extends Error {}

/** A server's SDK checks a result after the tool has run, and reports a bad one just as it reports bad arguments. */
export function isAboutOutput(text: string): boolean {
  return /^(MCP error -?\d+: )*(Output validation error|Invalid structured content)/.test(text);
}

/**
 * A server's SDK reports what a tool threw just as it reports a refusal, and with no code. These are the words of Node,
 * Python, Go and Java for a request of the tool's own that got no answer, and so may have taken effect.
 */
export function isAboutLostReply(text: string): boolean {
  return LOST_REPLY.test(text.slice(0, FIRST_LINE_CHARS).split("\n")[0] as string);
}

/** The server read the call and turned it down. */
export function isRejection(error: unknown): boolean {
  if (!(error instanceof ProtocolError)) return false;
  return error.code === WANTS_VISIT || (REJECTING_CODES.includes(error.code) && !isAboutOutput(error.message));
}

export function isMissingResource(error: unknown): boolean {
  return error instanceof ProtocolError && error.code === NO_SUCH_RESOURCE;
}

/** The pages that the server wants opened before it acts, as its requests for them. */
export function wantedVisits(error: unknown): object[] {
  const data = error instanceof ProtocolError && error.code === WANTS_VISIT ? error.data : undefined;
  const pages: unknown[] = isRecord(data) && Array.isArray(data.elicitations) ? data.elicitations : [];
  return pages.map((page) => ({ method: "elicitation/create", params: { ...Object(page), mode: "url" } }));
}

export function wasDenied(error: unknown): boolean {
  return causesOf(error).some((cause) => cause instanceof NotSent);
}

/** The call provably did not reach a tool. */
export function wasNotDelivered(error: unknown): boolean {
  if (wasDenied(error)) return true;
  if (error instanceof SdkHttpError) return REJECTING_STATUSES.includes(error.status);
  return causesOf(error).some((cause) => NEVER_CONNECTED.test(String((cause as NodeJS.ErrnoException).code)));
}

/** The server no longer knows the session, as after its restart. The protocol says 404; many servers say 400. */
export function isSessionLost(error: unknown): boolean {
  return (
    error instanceof SdkHttpError && (error.status === 404 || (error.status === 400 && /session/i.test(error.message)))
  );
}

/** The handshake failed in a way that the protocol's other handshake may not. */
export function wantsOtherHandshake(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status >= 500;
  return error instanceof ProtocolError && error.code === UNSUPPORTED_VERSION;
}

export function mayWantSse(error: unknown): boolean {
  return error instanceof SdkHttpError && NOT_STREAMABLE.includes(error.status);
}

export function describeFailure(error: unknown): string {
  if (!(error instanceof SdkHttpError)) return messageOf(causesOf(error).at(-1));
  const { status, message } = error;
  const hint = status === 404 || status === 405 ? " (the url must be the server's endpoint, often /mcp or /sse)" : "";
  return `it answered HTTP ${status}${hint}: ${message}`;
}

/** The error and its causes, outermost first. */
function causesOf(error: unknown): unknown[] {
  const chain = [error ?? "no reason given"];
  for (let last = error; last instanceof Error && last.cause && chain.length <= MAX_CAUSES; last = last.cause) {
    chain.push(last.cause);
  }
  return chain;
}
