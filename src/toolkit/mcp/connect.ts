import { definedOf } from "../../core/options.js";
import type { Tool } from "../../core/tool.js";
import { checkMcpOptions, type McpOptions } from "./options.js";

export interface McpTools {
  /** As the server listed them when it was connected. */
  readonly tools: readonly Tool[];
  /** One sentence for each tool that is left out because its listing cannot be used. */
  readonly warnings?: readonly string[];
  /** Ends the server's processes, or its session. Calls under way are interrupted. */
  close(): Promise<void>;
}

/** Starts or reaches an MCP server and lists its tools. If it rejects, nothing is left running. */
export async function connectMcp(given: McpOptions): Promise<McpTools> {
  checkMcpOptions(given);
  const options = definedOf(given);
  const [{ McpServer }, { Catalogue }] = await Promise.all([import("./server.js"), import("./catalogue.js")]);
  const server = new McpServer(options);
  try {
    const catalogue = new Catalogue(server, options, (...call) => server.call(...call));
    await catalogue.open();
    return { tools: catalogue.tools, warnings: catalogue.warnings, close: () => server.close() };
  } catch (error) {
    await server.close();
    throw error;
  }
}
