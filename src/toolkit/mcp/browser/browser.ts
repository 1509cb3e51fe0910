import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { TSManusError } from "../../../core/errors.js";
import { clip } from "../../../core/text.js";
import type { ToolContext } from "../../../core/tool.js";
import type { McpCommandOptions } from "../options.js";
import { type CallOutcome, McpServer } from "../server.js";

/** The server writes the page and the console to files, which the model could not read, and names them in these lines. */
const SNAPSHOT_LINK = /^- \[Snapshot\]\((?:\.[/\\])?(page-[\w-]+\.yml)\)$/m;
const CONSOLE_LINK = /^- New console entries: (console-[\w-]+\.log)#L(\d+)(?:-L(\d+))?$/m;
const SCREENSHOT_LINK = /^- \[Screenshot of .*\]\((?:\.[/\\])?((?:page|element)-[\w-]+\.\w+)\)$/m;
const DOWNLOAD_LINE = /^- Download(?:ing|ed) file .*\n?/gm;
/** Any other file in the server's folder is a download. */
const OWN_FILE = /^(page|element|console)-\d{4}-\d\d-\d\dT[\d-]+Z(-\d+)?\.\w+$/;

const MAX_CONSOLE_CHARS = 1_500;
const DOWNLOAD_WAIT_MS = 20_000;
/** The server copies a finished download into its folder, so one that has just changed may not be whole. */
const SETTLE_MS = 250;

/** Playwright's server with its Chromium, which start at the first call. */
export class Browser {
  readonly #server: McpServer;
  readonly #folder: string;
  /** The only folder that the server's tools may read or write. */
  readonly #output: string;
  readonly #proxy: { close(): void } | undefined;
  /** Downloads that have begun and are not in the folder yet. */
  #awaited = 0;

  /** `config` goes into a private file, since it may hold a password. The proxy is closed with the browser. */
  static async open(launch: McpCommandOptions, config: object, proxy?: { close(): void }): Promise<Browser> {
    try {
      const folder = await mkdtemp(join(tmpdir(), "tsmanus-browser-"));
      await mkdir(join(folder, "output"));
      await writeFile(join(folder, "config.json"), JSON.stringify(config));
      return new Browser(launch, folder, proxy);
    } catch (cause) {
      proxy?.close();
      throw new TSManusError("mcp_error", `Cannot make a folder for the browser in ${tmpdir()}.`, { cause });
    }
  }

  private constructor(launch: McpCommandOptions, folder: string, proxy: { close(): void } | undefined) {
    this.#folder = folder;
    this.#output = join(folder, "output");
    this.#proxy = proxy;
    const env = { ...launch.env, PLAYWRIGHT_MCP_CONFIG: join(folder, "config.json") };
    this.#server = new McpServer({ ...launch, env, cwd: this.#output });
  }

  async call(tool: ListedTool, input: object, ctx: ToolContext): Promise<CallOutcome> {
    const outcome = await this.#server.call(tool, input, ctx);
    for (const block of outcome.kind === "answered" ? outcome.result.content : []) {
      if (block.type === "text") block.text = await this.#withoutLinks(block.text);
    }
    return outcome;
  }

  /** Gives each finished download to `take`, and removes it. Resolves to whether one is still under way. */
  async takeDownloads(take: (path: string, size: number) => Promise<void>, signal: AbortSignal): Promise<boolean> {
    const until = Date.now() + DOWNLOAD_WAIT_MS;
    for (;;) {
      const names = (await readdir(this.#output)).filter((name) => !OWN_FILE.test(name));
      let isCopying = false;
      for (const path of names.map((name) => join(this.#output, name))) {
        const { size, mtimeMs } = await stat(path);
        isCopying ||= Math.abs(Date.now() - mtimeMs) < SETTLE_MS;
        if (isCopying) continue;
        await take(path, size);
        await rm(path, { force: true });
        this.#awaited = Math.max(0, this.#awaited - 1);
      }
      const isUnderWay = isCopying || this.#awaited > 0;
      if (!isUnderWay || Date.now() > until || signal.aborted) {
        // One that has failed must not delay every later call.
        this.#awaited = 0;
        return isUnderWay;
      }
      await sleep(SETTLE_MS);
    }
  }

  async close(): Promise<void> {
    await this.#server.close();
    this.#proxy?.close();
    await rm(this.#folder, { recursive: true, force: true });
  }

  async #withoutLinks(given: string): Promise<string> {
    const count = (line: RegExp): number => given.match(line)?.length ?? 0;
    this.#awaited = Math.max(0, count(/^- Downloading file /gm) - count(/^- Downloaded file /gm));
    let text = given.replace(DOWNLOAD_LINE, "");
    const read = (name: string): Promise<string | undefined> =>
      readFile(join(this.#output, name), "utf8").catch(() => undefined);

    const [logLink, log, first, last = first] = CONSOLE_LINK.exec(text) ?? [];
    if (logLink && log) {
      const lines = (await read(log))?.split("\n").slice(Number(first) - 1, Number(last)) ?? [];
      const entries = lines.map((line) => line.replace(/^\[ *-?\d+ms\] /, "")).join("\n");
      const shown = clip(entries, MAX_CONSOLE_CHARS, "; browser_console_messages gives all");
      text = text.replace(logLink, () => `- New in the console:\n${shown}`);
    }
    const [imageLink, image] = SCREENSHOT_LINK.exec(text) ?? [];
    if (imageLink && image) {
      await rm(join(this.#output, image), { force: true });
      text = text.replace(imageLink, "Took a screenshot.");
    }
    const [pageLink, page] = SNAPSHOT_LINK.exec(text) ?? [];
    if (pageLink && page) {
      const snapshot = (await read(page)) ?? "Call browser_snapshot to see the page.";
      await rm(join(this.#output, page), { force: true });
      text = text.replace(pageLink, () => snapshot);
    }
    return text.replace(/\n### Events\s*$/, "");
  }
}
