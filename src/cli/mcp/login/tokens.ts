import { computeScopeUnion, OAuthError, refreshAuthorization } from "@modelcontextprotocol/client";
import { systemClock } from "../../../core/clock.js";
import { describeFailure } from "../../../toolkit/mcp/failures.js";
import type { AccessRefusal, McpUrlOptions } from "../../../toolkit/mcp/options.js";
import { isSecretName } from "../../../toolkit/mcp/secrets.js";
import { type Login, LoginFile, withExpiry } from "./logins.js";
import { oauthFetch } from "./oauth-fetch.js";

/** The sign-in is over for good. After any other error it is kept. */
const FINAL_ERRORS: readonly string[] = ["invalid_grant", "invalid_client", "unauthorized_client"];

/**
 * Has a server use its stored sign-in. That is read for each request, so a running `serve` follows `login` and `logout`.
 * It never begins a sign-in, since nobody may be there: a refusal names `command`, which does.
 */
export function usingLogin(options: McpUrlOptions, command: string): McpUrlOptions {
  const file = LoginFile.of(options.name ?? "", options.url);
  const hasKey = Object.keys(options.headers ?? {}).some(isSecretName);
  let renewing: Promise<Login | undefined> | undefined;

  async function token(refused?: string): Promise<string | undefined> {
    const login = await file.read();
    const held = login?.tokens.access_token;
    const isDue = login?.tokens.refresh_token && systemClock.now() >= (login.renewAt ?? Number.POSITIVE_INFINITY);
    if (!held || (held !== refused && !isDue)) return held;
    // Another process may have renewed it while this one waited for the lock.
    renewing ??= file
      .update(async (now) => (now?.tokens.access_token === held ? renew(now) : now))
      .finally(() => {
        renewing = undefined;
      });
    try {
      return (await renewing)?.tokens.access_token;
    } catch (error) {
      if (held !== refused) return held;
      const reason = describeFailure(error).replaceAll(login.tokens.refresh_token ?? held, "[key]");
      throw new Error(`its sign-in could not be renewed: ${reason}`);
    }
  }

  async function advise({
    status,
    resourceMetadataUrl,
    scope,
    lacksScope,
  }: AccessRefusal): Promise<string | undefined> {
    const how = `Run \`${command}\` on this machine, under the same account`;
    const isSignedIn = (await file.read()) !== undefined;
    if (lacksScope && isSignedIn) {
      await file.update(async (login) => {
        return login && { ...login, wantedScope: computeScopeUnion(login.wantedScope, login.tokens.scope, scope) };
      });
      return `it needs more rights than the sign-in gave${scope ? ` (${scope})` : ""}. ${how}`;
    }
    if (status !== 401)
      return isSignedIn ? "it answered HTTP 403: the account that is signed in has no access" : undefined;
    if (isSignedIn) return `it no longer takes the sign-in. ${how}`;
    if (resourceMetadataUrl) return `it needs a sign-in${hasKey ? ", or another key in its headers" : ""}. ${how}`;
    return hasKey ? undefined : `it answered HTTP 401, so it needs a key in its headers or a sign-in. ${how}`;
  }

  return { ...options, token, advise };
}

async function renew(login: Login): Promise<Login | undefined> {
  const { issuer, metadata, resource, client, tokens } = login;
  if (!tokens.refresh_token) return login;
  try {
    const request = { metadata, resource, clientInformation: client, refreshToken: tokens.refresh_token };
    const renewed = await refreshAuthorization(issuer, { ...request, fetchFn: oauthFetch });
    return { ...login, ...withExpiry({ scope: tokens.scope, ...renewed }) };
  } catch (error) {
    if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code)) return undefined;
    throw error;
  }
}
