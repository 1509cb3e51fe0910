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
  const [{ McpServer }, { toolsOf }] = await Promise.all([import("./server.js"), import("./tools.js")]);
  const server = new McpServer(options);
  try {
    const tools = toolsOf(server, await server.list(), options, (...call) => server.call(...call));
    const warnings = [...server.leftOut].map(([name, why]) =>
      server.mask(`The tool ${JSON.stringify(name)} of the ${server.label} is left out: ${why}.`),
    );
    return { tools, warnings, close: () => server.close() };
  } catch (error) {
    await server.close();
    throw error;
  }
}
