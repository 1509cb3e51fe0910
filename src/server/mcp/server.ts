import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { packageVersion } from "../../packaging/location.js";
import { httpErrorOf } from "../errors.js";
import type { Exchange } from "../route.js";
import { agentTool } from "./agent-tool.js";
import { FILE_TOOL } from "./file-tool.js";
import { RUN_TOOLS } from "./run-tools.js";

const INSTRUCTIONS =
  "Each run_ tool starts a run that is stored, and outlives the call. Unless its status is final, follow the result's " +
  "`next`. Pass a result's sessionId to continue that conversation. Approvals are for people: no tool here gives one.";

/** The agents that the caller may start, as tools. It keeps nothing between calls, and never asks the client anything. */
export function createServer(exchange: Exchange, { hasUploads = true, readsFiles = true } = {}): McpServer {
  const server = new McpServer(
    { name: "tsmanus", version: packageVersion() },
    { instructions: INSTRUCTIONS, capabilities: { tools: { listChanged: false } } },
  );
  const agentTools = exchange.caller.view.agents().map((agent) => agentTool(agent, hasUploads));
  const tools = [...agentTools, ...RUN_TOOLS, ...(readsFiles ? [FILE_TOOL] : [])];
  for (const { name, description, input, isReadOnly = false, call } of tools) {
    const settings = { description, inputSchema: input, annotations: { readOnlyHint: isReadOnly } };
    server.registerTool(name, settings, (args, context) =>
      call(exchange, args, context).catch((error) => refusalOf(exchange, name, error)),
    );
  }
  return server;
}

/** Left to the SDK, a fault's own message would reach the caller. */
function refusalOf({ settings }: Exchange, tool: string, err: unknown): CallToolResult {
  const { code, message, isFault } = httpErrorOf(err);
  if (isFault) settings.logger.error({ err, tool }, "An MCP call failed");
  return { isError: true, content: [{ type: "text", text: `${code}: ${message}` }] };
}
