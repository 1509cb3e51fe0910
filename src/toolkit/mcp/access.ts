import { extractWWWAuthenticateParams, type FetchLike } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.js";
import { NotSent } from "./failures.js";
import type { AccessRefusal, McpUrlOptions } from "./options.js";

/** The characters of a header's value. */
const TOKEN = /^[ -~]+$/;

/** Adds the token to each request, and throws `NotSent` with advice where the server denies access. */
export function withAccess(fetch: FetchLike, { token, advise }: McpUrlOptions): FetchLike {
  async function tokenAfter(refused?: string): Promise<string | undefined> {
    try {
      const given = await token?.(refused);
      if (given === undefined || (typeof given === "string" && TOKEN.test(given))) return given;
      throw new Error("it must be one line of ASCII text");
    } catch (error) {
      throw new NotSent(`there is no token for it: ${messageOf(error)}`);
    }
  }

  return async (target, init) => {
    const send = (bearer: string | undefined): Promise<Response> => {
      const headers = new Headers(init?.headers);
      if (bearer) headers.set("authorization", `Bearer ${bearer}`);
      return fetch(target, { ...init, headers });
    };
    const first = await tokenAfter();
    let response = await send(first);
    if (response.status === 401 && first) {
      await response.body?.cancel();
      // The server has not acted on the request, so sending it again repeats nothing.
      const second = await tokenAfter(first);
      if (second && second !== first) response = await send(second);
    }
    const { status } = response;
    if (status !== 401 && status !== 403) return response;
    await response.body?.cancel();
    const { resourceMetadataUrl, scope, error } = extractWWWAuthenticateParams(response);
    const refusal = { status, resourceMetadataUrl, scope, lacksScope: error === "insufficient_scope" };
    throw new NotSent((await advise?.(refusal)) ?? `it answered HTTP ${status}. ${usualAdvice(refusal, !!token)}`);
  };
}

function usualAdvice({ resourceMetadataUrl, scope, lacksScope }: AccessRefusal, hasToken: boolean): string {
  if (lacksScope) return `Its token needs ${scope ? `the scope ${scope}` : "a wider scope"}`;
  if (hasToken) return "It does not take what token gave";
  return resourceMetadataUrl
    ? "It takes a sign-in by OAuth: give the access token as token, or check the key in its headers"
    : "Check the key in its headers";
}
