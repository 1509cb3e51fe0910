import type { Tool } from "../../core/tool.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { namesServers, openServers } from "../mcp/servers.js";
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
  const finding = await examine("mcp", EXIT.failed, async () => {
    const { tools, sources, close } = await openServers(screen, flags, config);
    await close();
    onTools(tools);
    const names = sources.map(({ server }) => server || "the browser").join(", ");
    return { ok: true, detail: `${counted(tools.length, "tool")} from ${names || "no server"}` };
  });
  return [finding];
}
