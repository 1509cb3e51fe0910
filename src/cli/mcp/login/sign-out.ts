import { assertSecureTokenEndpoint, selectClientAuthMethod } from "@modelcontextprotocol/client";
import { describeFailure } from "../../../toolkit/mcp/failures.js";
import type { Login } from "./logins.js";
import { oauthFetch } from "./oauth-fetch.js";

/** Asks the issuer to void the tokens, by RFC 7009. Gives the reason if it has not. */
export async function revoke({ metadata, client, tokens }: Login): Promise<string | undefined> {
  const endpoint = metadata && "revocation_endpoint" in metadata ? metadata.revocation_endpoint : undefined;
  if (typeof endpoint !== "string") return "it has no way to revoke them";
  const { client_id, client_secret } = client;
  const isBasic =
    selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []) === "client_secret_basic";
  const headers: Record<string, string> = isBasic
    ? { authorization: `Basic ${btoa(`${client_id}:${client_secret}`)}` }
    : {};
  const credentials = isBasic ? {} : { client_id, ...(client_secret && { client_secret }) };
  let problem: string | undefined;
  for (const token_type_hint of ["access_token", "refresh_token"] as const) {
    const token = tokens[token_type_hint];
    if (!token) continue;
    try {
      const body = new URLSearchParams({ ...credentials, token, token_type_hint });
      const { ok, status } = await oauthFetch(assertSecureTokenEndpoint(endpoint), { method: "POST", headers, body });
      // The last one counts: some issuers revoke only a refresh token, and its access tokens with it.
      problem = ok ? undefined : `it answered HTTP ${status}`;
    } catch (error) {
      problem = describeFailure(error);
    }
  }
  return problem;
}
