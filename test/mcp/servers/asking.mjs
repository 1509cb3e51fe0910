// A server on the official SDK that asks with input_required: over HTTP if PORT is set, else on stdio.
import { appendFileSync } from "node:fs";
import { serve } from "@hono/node-server";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const { LEDGER, PORT, LEGACY } = process.env;
const note = (line) => appendFileSync(LEDGER, `call ${line}\n`);
const text = (words) => ({ content: [{ type: "text", text: words }] });
const seats = inputRequired.elicit({
  message: "How many seats?",
  requestedSchema: z.object({ seats: z.number().int().min(1).max(9) }),
});
const pay = inputRequired.elicitUrl({ message: "Pay here.", url: "https://pay.example/7" });

function theatre() {
  const server = new McpServer({ name: "theatre", version: "1" });
  const tool = (name, handle) => server.registerTool(name, { inputSchema: z.looseObject({}) }, handle);
  tool("book", (_input, { mcpReq }) => {
    const reply = mcpReq.inputResponses?.seats;
    if (!mcpReq.requestState()) note("hold");
    if (!reply) return inputRequired({ inputRequests: { seats }, requestState: "held-0123" });
    note(`${reply.action} ${reply.content?.seats ?? "-"} ${mcpReq.requestState()}`);
    return reply.content?.seats === 9 ? new Promise(() => {}) : text(`${reply.action} ${reply.content?.seats ?? "-"}`);
  });
  tool("both", (_input, { mcpReq }) => {
    note("both");
    if (!mcpReq.requestState()) return inputRequired({ requestState: "busy" });
    if (!mcpReq.inputResponses) return inputRequired({ inputRequests: { seats, pay }, requestState: "asked" });
    return text(JSON.stringify(mcpReq.inputResponses));
  });
  tool("nag", () => inputRequired({ inputRequests: { seats } }));
  tool("script", () =>
    inputRequired({ inputRequests: { go: inputRequired.elicitUrl({ message: "Go.", url: "file:///etc/motd" }) } }),
  );
  server.registerResource("plan", "theatre://plan", {}, (uri, { mcpReq }) => {
    const count = mcpReq.inputResponses?.seats?.content?.seats;
    return count
      ? { contents: [{ uri: uri.href, text: `Row A has ${count}.` }] }
      : inputRequired({ inputRequests: { seats } });
  });
  return server;
}

if (PORT) {
  const { fetch } = createMcpHandler(theatre, { legacy: "reject" });
  serve({ fetch: (request) => fetch(request), port: Number(PORT), hostname: "127.0.0.1" }, () =>
    console.error("listening"),
  );
} else serveStdio(theatre, LEGACY ? {} : { legacy: "reject" });
