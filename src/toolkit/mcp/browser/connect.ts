import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { checkOptions, is } from "../../../core/options.js";
import { allowList } from "../../web/allow-list.js";
import type { McpTools } from "../connect.js";
import type { McpToolSettings } from "../options.js";
import type { Send } from "../tools.js";
import { type BrowserOptions, launchOptions } from "./launch.js";

const READS = ["snapshot", "find", "take_screenshot", "wait_for"];
/** Opening a page is no worse than a reload, so an interruption does not need a person. */
const MOVES = ["navigate", "navigate_back", "tabs"];
const ACTIONS = ["click", "type", "select_option", "press_key", "handle_dialog"];
/** Above the server's own minute for a page to load. */
const CALL_TIMEOUT_MS = 90_000;

const OVERRIDES: Readonly<Record<string, McpToolSettings>> = Object.fromEntries([
  ...READS.map((name) => [`browser_${name}`, { effect: "read" }]),
  ...MOVES.map((name) => [`browser_${name}`, { effect: "write" }]),
  ...ACTIONS.map((name) => [`browser_${name}`, { effect: "external" }]),
]);

const OPTIONS = is.options<BrowserOptions>({
  headless: is.flag,
  executable: is.text,
  allow: is.listOf(is.text),
  args: is.listOf(is.text, "a list of strings"),
});

/** Tools that browse through Playwright's MCP server. Those that run code or touch this machine's files are left out. */
export async function connectBrowser(options: BrowserOptions = {}): Promise<McpTools> {
  checkOptions("the browser", options, OPTIONS);
  const allows = allowList(options.allow ?? []);
  const launch = await launchOptions(options);
  const [{ Browsers }, { toolsOf }] = await Promise.all([import("./browsers.js"), import("../tools.js")]);
  // A proxy of the host's own decides for itself what may be reached.
  const hasProxy = options.args?.some((arg) => arg.startsWith("--proxy-server"));
  const guard = hasProxy ? undefined : await (await import("../../web/guard-proxy.js")).startGuardProxy(allows);
  let browsers: InstanceType<typeof Browsers> | undefined;
  async function close(): Promise<void> {
    await browsers?.close();
    guard?.close();
  }
  try {
    const started = new Browsers({
      ...launch,
      args: [...(launch.args ?? []), ...(guard ? ["--proxy-server", guard.url] : [])],
    });
    browsers = started;
    // The browser would report a refused tunnel without its reason.
    const send: Send = async (tool, input, ctx) => {
      const reason = "url" in input ? await guard?.refusalOf(input.url) : undefined;
      return reason ? { kind: "rejected", reason } : started.send(tool, input, ctx);
    };
    const listed = (await started.first.list()).map(withoutFilename);
    const choice = { include: Object.keys(OVERRIDES), overrides: OVERRIDES, defaults: { timeoutMs: CALL_TIMEOUT_MS } };
    const tools = toolsOf(started.first, listed, { ...launch, ...choice }, send);
    return { tools, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** With a file name, the result would go into the server's folder and not to the model. */
function withoutFilename(tool: ListedTool): ListedTool {
  const { filename, ...properties } = tool.inputSchema.properties ?? {};
  return { ...tool, inputSchema: { ...tool.inputSchema, properties } };
}
