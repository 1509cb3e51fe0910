import type { CallToolResult, ServerContext, StandardSchemaWithJSON } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { RunResult } from "../../core/result.js";
import type { Exchange } from "../route.js";
import { reportOf } from "./report.js";

/** Below the 60 seconds after which most clients give a call up. */
const USUAL_WAIT_SECONDS = 45;
const LONGEST_WAIT_SECONDS = 3_600;

/** Without a `pattern` in its schema, which some model servers refuse and others take for the whole value. */
export const Text = z.string().refine((text) => text.trim() !== "", "must not be empty");

export const WaitSeconds = z
  .number()
  .min(0)
  .max(LONGEST_WAIT_SECONDS)
  .default(USUAL_WAIT_SECONDS)
  .describe("How long to wait for a run that is under way. It goes on afterwards");

export interface McpTool<Args = unknown> {
  readonly name: string;
  readonly description: string;
  readonly input: StandardSchemaWithJSON<unknown, Args>;
  readonly isReadOnly?: true;
  call(exchange: Exchange, args: Args, context: ServerContext): Promise<CallToolResult>;
}

export function mcpTool<Args>(tool: McpTool<Args>): McpTool {
  return tool;
}

/** Some clients give their model only the text, and others only the structure. */
export function jsonResult(value: object): CallToolResult {
  const text = JSON.stringify(value);
  return { content: [{ type: "text", text }], structuredContent: JSON.parse(text) };
}

export function runResult(run: RunResult): CallToolResult {
  return { ...jsonResult(reportOf(run)), isError: run.status === "failed" };
}
