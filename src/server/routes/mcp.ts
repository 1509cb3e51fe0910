import { type Route, route } from "../route.js";
import { SSE } from "../schemas.js";

/** MCP's Streamable HTTP transport, without sessions of its own. */
export const MCP_ROUTES: readonly Route[] = [
  route({
    method: "post",
    path: "/mcp",
    summary: "The caller's agents as the tools of an MCP server",
    body: "value",
    answer: SSE,
    handle: async (exchange) => (await import("../mcp/http.js")).answerMcp(exchange),
  }),
  route({
    method: "get",
    path: "/mcp",
    summary: "Always 405, which tells an MCP client that the server sends nothing unasked",
    answer: SSE,
    handle: () => new Response(null, { status: 405, headers: { allow: "POST" } }),
  }),
];
