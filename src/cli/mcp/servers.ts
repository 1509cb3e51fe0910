import { isRecord, type JsonObject } from "../../core/json.js";
import type { Tool } from "../../core/tool.js";
import { wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { shellWord } from "../next-commands.js";
import type { Config } from "../settings/config.js";
import type { Screen } from "../terminal/screen.js";

/** A server's name, which is empty for the browser, and the flag that brought it. Journals hold it. */
export type Source = { readonly server: string; readonly words: readonly string[] };

/** The MCP servers of one command, the browser's among them. */
export interface ToolServers {
  readonly tools: readonly Tool[];
  readonly sources: readonly Source[];
  /** Why each server that is left out cannot be used, by its name. */
  readonly failures: ReadonlyMap<string, string>;
  close(): Promise<void>;
}

export const NO_SERVERS: ToolServers = { tools: [], sources: [], failures: new Map(), close: async () => undefined };

export function namesServers({ mcp, browser, showBrowser }: Flags, { options }: Config): boolean {
  return Boolean(mcp || browser || showBrowser || options.browser) || options.mcpServers !== undefined;
}

/** MCP's code is loaded only if the settings name a server. */
export async function openServers(screen: Screen, flags: Flags, config: Config): Promise<ToolServers> {
  if (!namesServers(flags, config)) return NO_SERVERS;
  const servers = await (await import("./connect.js")).connectServers(screen, flags, config);
  for (const [server, why] of servers.failures) screen.warn(`Going on without ${server || "the browser"}. ${why}`);
  return servers;
}

/** What a run's `context` keeps of its servers. */
export function serversContext({ sources }: ToolServers): JsonObject {
  return sources.length > 0 ? { mcpServers: sources } : {};
}

/**
 * Refuses to go on with a run without the servers that it began with, which would waste its approvals. They are never
 * started from the `context` itself, since whoever may start a run can write that.
 */
export function requireServers(
  { sources, failures }: ToolServers,
  runId: string,
  context: JsonObject | undefined,
): void {
  const kept: readonly unknown[] = Array.isArray(context?.mcpServers) ? context.mcpServers : [];
  const missing = kept.filter(isSource).filter(({ server }) => !sources.some((each) => each.server === server));
  if (missing.length === 0) return;
  const failed = missing.find(({ server }) => failures.has(server));
  if (failed) {
    const problem = `Run ${runId} uses the MCP server "${failed.server}", which cannot be used now`;
    throw wrongCall(`${problem}. Nothing was changed. Mend that, and give this command again.`);
  }
  const names = missing.map(({ server }) => (server ? `the MCP server "${server}"` : "the browser")).join(" and ");
  const flags = new Set(missing.map(({ words }) => words.map((word) => shellWord(String(word))).join(" ")));
  throw wrongCall(
    `Run ${runId} uses ${names}, which these settings lack. Nothing was changed. Pass ${[...flags].join(" ")}`,
  );
}

function isSource(value: unknown): value is Source {
  return isRecord(value) && typeof value.server === "string" && Array.isArray(value.words);
}
