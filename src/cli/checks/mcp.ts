import type { Tool } from "../../core/tool.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { namesServers } from "../mcp/servers.js";
import type { Config } from "../settings/config.js";
import { counted } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";
import { examine, type Finding } from "./finding.js";

/** Starts the servers and lists their tools. It calls none. */
export async function examineServers(
  screen: Screen,
  flags: Flags,
  config: Config,
  onTools: (tools: readonly Tool[]) => void,
): Promise<Finding[]> {
  if (!namesServers(flags, config)) return [];
  const failed: Finding[] = [];
  let hasSources = false;
  const finding = await examine("mcp", EXIT.failed, async () => {
    const { connectServers } = await import("../mcp/connect.js");
    const { tools, sources, failures, close } = await connectServers(screen, flags, config);
    await close();
    onTools(tools);
    hasSources = sources.length > 0;
    for (const detail of failures.values()) failed.push({ check: "mcp", ok: false, detail, exitCode: EXIT.failed });
    const names = sources.map(({ server }) => server || "the browser").join(", ");
    return { ok: true, detail: `${counted(tools.length, "tool")} from ${names || "no server"}` };
  });
  return hasSources || failed.length === 0 ? [finding, ...failed] : failed;
}
