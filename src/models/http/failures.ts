import { TSManusError } from "../../core/errors.js";
import { TunnelRefused } from "./dial.js";
import type { Endpoint } from "./endpoint.js";
import { providerError } from "./provider-errors.js";

/** In characters: of one event, one JSON body, or all that a reply adds up to. A million tokens fit several times. */
export const LONGEST_REPLY = 16_000_000;

/** The codes for a connection that the other side has ended. */
export const HUNG_UP = /^(ECONNRESET|EPIPE|UND_ERR_SOCKET)$/;
const NOT_HTTP = "HPE_INVALID";

const NETWORK_FAULTS: readonly (readonly [code: RegExp, advice: string, retryable: boolean])[] = [
  [/^ECONNREFUSED/, "the connection was refused. Check the URL, and that the server is running", true],
  [/^ENOTFOUND/, "the host name is unknown. Check the URL and your network", false],
  [/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/, "its certificate is not trusted. Check the URL or NODE_EXTRA_CA_CERTS", false],
  [/^EPROTO|WRONG_VERSION|PACKET_LENGTH/, "it does not speak TLS. Check whether the URL should be http://", false],
  [/^HPE_INVALID/, "it does not speak HTTP. Check the URL's scheme and port", false],
  [HUNG_UP, "it closed the connection without a reply. Check the URL's scheme, or try again", true],
];

/** No response arrived. */
export function connectionFailure(endpoint: Endpoint, error: NodeJS.ErrnoException, proxy?: string): TSManusError {
  if (error instanceof TunnelRefused && error.status === 407) return providerError(endpoint, "", error.status);
  const code = error.name === "HTTPParserError" ? NOT_HTTP : (error.code ?? "");
  const [, advice, retryable] = NETWORK_FAULTS.find(([pattern]) => pattern.test(code)) ?? [
    undefined,
    `${endpoint.quote(error.message) || "no connection"}. Check the URL, your network and HTTPS_PROXY`,
    true,
  ];
  const where = `${endpoint.label}${proxy ? ` through the proxy ${proxy}` : ""}${code ? ` (${code})` : ""}`;
  // A parser's error carries the bytes that it read, and those may repeat our key.
  const cause = code === NOT_HTTP ? undefined : error;
  return new TSManusError("model_error", `Cannot reach ${where}: ${advice}.`, { retryable, cause });
}

/** The reply began but did not arrive whole. */
export function brokenReply(endpoint: Endpoint, how: string): TSManusError {
  return new TSManusError("model_error", `The reply from ${endpoint.label} ${how}. Try again.`, { retryable: true });
}

/** The server says that the model made a call, and sent none. The text before it is no answer. */
export function lostCall(endpoint: Endpoint): TSManusError {
  return brokenReply(endpoint, "announced a tool call and held none");
}

/** The server answered with something other than a model's reply. */
export function unusableReply(endpoint: Endpoint, what: string): TSManusError {
  const remedy = "Check the URL: it must be the provider's API address, which often ends in /v1.";
  return new TSManusError("model_error", `${endpoint.label} answered with ${endpoint.quote(what)}. ${remedy}`);
}

export function oversizedReply(endpoint: Endpoint, limit: string = `${LONGEST_REPLY} characters`): TSManusError {
  return new TSManusError("model_error", `The reply from ${endpoint.label} is over ${limit}. Set maxOutputTokens.`);
}
