// A server on the official SDK that speaks only the newer protocol: over HTTP if PORT is set, else on stdio.
import { appendFileSync } from "node:fs";
import { serve } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const { LEDGER, PORT, TOKEN } = process.env;
const note = (line) => appendFileSync(LEDGER, `${line}\n`);

function shop() {
  const server = new McpServer({ name: "shop", version: "1" });
  server.registerTool("refund", { inputSchema: z.object({ order: z.string() }) }, async ({ order }, { mcpReq }) => {
    note(`call refund ${order}`);
    mcpReq.signal.addEventListener("abort", () => note("cancelled"));
    if (order === "streamed")
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken: 0, progress: 1 } });
    if (order === "slow" || order === "streamed") await new Promise(() => {});
    return { content: [{ type: "text", text: `refunded ${order}` }] };
  });
  server.registerTool("miscount", { outputSchema: z.object({ total: z.number() }) }, () => {
    note("call miscount");
    return { content: [], structuredContent: { total: "many" } };
  });
  return server;
}

if (PORT) {
  const handler = createMcpHandler(shop, { legacy: "reject" });
  const fetch = (request) =>
    TOKEN && request.headers.get("authorization") !== `Bearer ${TOKEN}`
      ? new Response(`bad key ${request.headers.get("authorization")}`, { status: 401 })
      : handler.fetch(request);
  serve({ fetch, port: Number(PORT), hostname: "127.0.0.1" }, () => console.error("listening"));
} else serveStdio(shop, { legacy: "reject" });
