import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { TSManusError } from "../../../core/errors.js";
import { nodeRequire } from "../../../packaging/location.js";
import { importPeer } from "../../../packaging/peers.js";
import { findProgram, inherit } from "../../process/run-process.js";
import type { McpCommandOptions } from "../options.js";

const USUAL_BROWSERS = [
  ...["google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge"],
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "C:/Program Files/Google/Chrome/Application/chrome.exe",
  "C:/Program Files (x86)/Microsoft/Edge/Application/msedge.exe",
];
const DISPLAY_VARIABLES = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"];

export interface BrowserOptions {
  /** Defaults to true. */
  readonly headless?: boolean;
  /** Chrome, Chromium or Edge. Defaults to the first that is installed, else Playwright's own Chromium. */
  readonly executable?: string;
  /** What may be opened although it is not public, as for `web_fetch`: hosts, addresses and ranges. */
  readonly allow?: readonly string[];
  /** More arguments for Playwright's MCP server, such as `["--proxy-server", "http://proxy:3128"]`. */
  readonly args?: readonly string[];
}

/** How to start Playwright's MCP server, which comes with playwright-core. */
export async function launchOptions({
  headless = true,
  executable,
  args = [],
}: BrowserOptions): Promise<McpCommandOptions> {
  return {
    name: "browser",
    command: process.execPath,
    args: [
      ...[playwrightCommand(), "mcp", "--isolated", "--no-webmcp", "--codegen", "none", "--output-dir", "."],
      ...["--executable-path", await findBrowser(executable)],
      ...(headless ? ["--headless"] : []),
      // Chromium does not start as root with its sandbox on.
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
      ...args,
    ],
    env: headless ? {} : inherit(DISPLAY_VARIABLES),
  };
}

function playwrightCommand(): string {
  try {
    return join(dirname(nodeRequire().resolve("playwright-core/package.json")), "cli.js");
  } catch (cause) {
    const message = 'Browsing needs the package playwright-core. Run "npm install playwright-core".';
    throw new TSManusError("missing_dependency", message, { cause });
  }
}

async function findBrowser(named: string | undefined): Promise<string> {
  for (const name of named ? [named] : USUAL_BROWSERS) {
    const path = await findProgram(name);
    if (path) return path;
  }
  if (named) throw new TSManusError("invalid_config", `executable of the browser is no program: ${named}.`);
  const own = (await importPeer<typeof import("playwright-core")>("playwright-core")).chromium.executablePath();
  if (existsSync(own)) return own;
  const advice = 'Install one, or run "npx playwright-core install chromium".';
  throw new TSManusError("missing_dependency", `Browsing needs Chrome, Chromium or Edge. ${advice}`);
}
