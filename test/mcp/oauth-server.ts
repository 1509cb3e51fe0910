import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import { onTestFinished } from "vitest";
import { untilTrue } from "../support/until.js";

async function listening() {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { app, origin: `http://127.0.0.1:${(server.address() as any).port}` };
}

/**
 * An MCP server and, on another port, its authorization server, both from the official SDK, which checks PKCE and the
 * client. The user always agrees. A refresh token is good for one use. `client` is the only one, if it is given.
 */
export async function protectedShop({ client = undefined as any } = {}) {
  const [issuer, shop] = [await listening(), await listening()];
  const url = `${shop.origin}/mcp`;
  const clients = new Map(client ? [[client.client_id, client]] : []);
  const codes = new Map();
  const state = {
    url,
    access: new Map(),
    refresh: new Map(),
    issued: [] as string[],
    calls: [] as string[],
    renewals: 0,
    lifeSeconds: 3600,
    refusals: 0,
    /** A renewal is held back until so many tokens have been refused. */
    renewsAfter: 0,
    isDown: false,
    denies: false,
    /** The keys that reached the authorization server in the shop's own header. */
    strayKeys: [] as string[],
  };
  function issue(scopes) {
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    state.access.set(access_token, scopes);
    state.refresh.set(refresh_token, scopes);
    state.issued.push(access_token, refresh_token);
    return { access_token, refresh_token, token_type: "bearer", expires_in: state.lifeSeconds };
  }
  const provider: any = {
    clientsStore: {
      getClient: (id) => clients.get(id),
      ...(!client && { registerClient: (made) => clients.set(made.client_id, made) && made }),
    },
    async authorize(_client, params, response) {
      const code = randomUUID();
      codes.set(code, params);
      const answer: any = state.denies ? { error: "access_denied", error_description: "Ask your admin" } : { code };
      response.redirect(`${params.redirectUri}?${new URLSearchParams({ ...answer, state: params.state })}`);
    },
    challengeForAuthorizationCode: async (_client, code) => codes.get(code).codeChallenge,
    async exchangeAuthorizationCode(_client, code, _verifier, _redirect, resource) {
      if (resource?.href !== url) throw new InvalidGrantError("another resource");
      return issue(codes.get(code).scopes);
    },
    async exchangeRefreshToken(_client, token, _scopes, resource) {
      if (state.isDown) throw new Error("down");
      await untilTrue(() => state.refusals >= state.renewsAfter);
      const scopes = state.refresh.get(token);
      if (!state.refresh.delete(token) || resource?.href !== url) throw new InvalidGrantError("used or revoked");
      state.renewals++;
      return issue(scopes);
    },
    revokeToken: async (_client, { token }) => void (state.access.delete(token) || state.refresh.delete(token)),
    async verifyAccessToken(token) {
      if (!state.access.has(token)) throw new InvalidTokenError(`refusal ${++state.refusals}`);
      return { token, clientId: "any", scopes: state.access.get(token), expiresAt: Number.MAX_SAFE_INTEGER };
    },
  };
  issuer.app.use((request, _response, next) => {
    if (request.headers["x-shop-key"]) state.strayKeys.push(request.path);
    next();
  });
  issuer.app.use(mcpAuthRouter({ provider, issuerUrl: new URL(issuer.origin) }));
  // Not at the well-known path, so only the 401 leads to it.
  shop.app.get("/about", (_request, response) =>
    response.json({ resource: url, authorization_servers: [`${issuer.origin}/`] }),
  );
  const guard = (request, response, next) => {
    const requiredScopes = [request.body?.params?.name === "refund" ? "refund" : "read"];
    return requireBearerAuth({ verifier: provider, requiredScopes, resourceMetadataUrl: `${shop.origin}/about` })(
      request,
      response,
      next,
    );
  };
  shop.app.post("/mcp", express.json(), guard, async (request: any, response) => {
    const server = new McpServer({ name: "shop", version: "1" });
    for (const name of ["who", "refund"]) {
      server.registerTool(name, {}, () => {
        state.calls.push(name);
        return { content: [{ type: "text", text: `${name} by ${request.auth.token}` }] };
      });
    }
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  return state;
}
