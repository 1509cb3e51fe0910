import { resolve } from "node:path";
import { connectBrowser } from "../../toolkit/mcp/browser/connect.js";
import type { BrowserOptions } from "../../toolkit/mcp/browser/launch.js";
import { connectMcp, type McpTools } from "../../toolkit/mcp/connect.js";
import { checkMcpOptions } from "../../toolkit/mcp/options.js";
import { wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import type { Config } from "../settings/config.js";
import type { Screen } from "../terminal/screen.js";
import { readEntries } from "./entries.js";
import { readServerFile } from "./file.js";
import type { ToolServers } from "./servers.js";

/** No name in a file, since those cannot be empty. */
const BROWSER = "";

interface Wanted {
  /** The flag that brings this server. */
  readonly words: readonly string[];
  connect(): Promise<McpTools>;
}

/** Reads all settings before it starts a server, and starts the servers together. If one fails, none is left running. */
export async function connectServers(screen: Screen, flags: Flags, config: Config): Promise<ToolServers> {
  const wanted = wantedServers(screen, flags, config);
  screen.busy("Starting the MCP servers");
  const outcomes = await Promise.allSettled([...wanted.values()].map((each) => each.connect()));
  screen.busy(undefined);
  const connected = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? outcome.value : []));
  const close = async (): Promise<void> => void (await Promise.all(connected.map((each) => each.close())));
  const failed = outcomes.find((outcome) => outcome.status === "rejected");
  if (failed) {
    await close();
    throw failed.reason;
  }
  for (const warning of connected.flatMap(({ warnings = [] }) => warnings)) screen.warn(warning);
  const sources = [...wanted].map(([server, { words }]) => ({ server, words }));
  return { tools: connected.flatMap(({ tools }) => tools), sources, close };
}

function wantedServers(screen: Screen, flags: Flags, { path = "", options }: Config): Map<string, Wanted> {
  const wanted = new Map<string, Wanted>();
  const add = (table: unknown, flag: string, file: string): void => {
    const { servers, warnings } = readEntries(table, file);
    for (const warning of warnings) screen.warn(warning);
    for (const server of servers) {
      checkMcpOptions(server);
      const { name = "" } = server;
      const [earlierFlag, earlierFile] = wanted.get(name)?.words ?? [];
      if (earlierFlag === flag)
        throw wrongCall(`Both ${earlierFile} and ${file} have an MCP server "${name}". Rename one.`);
      wanted.set(name, { words: [flag, file], connect: () => connectMcp(server) });
    }
  };
  if (options.mcpServers !== undefined) add(options.mcpServers, "--config", path);
  for (const file of new Set(flags.mcp?.map((each) => resolve(each)))) add(readServerFile(file), "--mcp", file);

  const { browser = false } = options;
  if (typeof browser !== "boolean" && typeof browser !== "object") {
    throw wrongCall(`browser in ${path} must be true, false or the browser's options.`);
  }
  if (browser || flags.browser || flags.showBrowser) {
    const settings: BrowserOptions = {
      allow: process.env.WEB_FETCH_ALLOW?.match(/[^\s,]+/g) ?? [],
      ...(typeof browser === "object" && browser),
      ...(flags.showBrowser && { headless: false }),
    };
    wanted.set(BROWSER, {
      words: browser ? ["--config", path] : ["--browser"],
      connect: () => connectBrowser(settings),
    });
  }
  return wanted;
}
