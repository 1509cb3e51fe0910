import { mkdtempSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { TSManusError } from "../../../core/errors.js";
import type { ToolContext } from "../../../core/tool.js";
import type { McpCommandOptions } from "../options.js";
import { type CallOutcome, McpServer } from "../server.js";

const MAX_BROWSERS = 8;
/** After an action the server writes the page to a file, which the model could not read. */
const SNAPSHOT_LINK = /^- \[Snapshot\]\((?:\.[/\\])?(page-[\w-]+\.yml)\)$/m;

interface Browser {
  readonly server: McpServer;
  /** The only folder that the server may read or write. */
  readonly folder: string;
  calls: number;
}

/** A browser for each session, so that none sees another's pages or logins. The one idle longest makes room. */
export class Browsers {
  readonly #options: McpCommandOptions;
  /** In the order of their last use. */
  readonly #bySession = new Map<string, Browser>();
  readonly #closing = new Set<Promise<void>>();
  /** The one that lists the tools, until a session takes it. */
  #spare: Browser | undefined;
  #isClosed = false;
  readonly first: McpServer;

  constructor(options: McpCommandOptions) {
    this.#options = options;
    this.#spare = this.#make();
    this.first = this.#spare.server;
  }

  async send(tool: ListedTool, input: object, ctx: ToolContext): Promise<CallOutcome> {
    const browser = this.#take(JSON.stringify([ctx.tenant, (ctx.root ?? ctx).sessionId]));
    if (typeof browser === "string") return { kind: "undelivered", reason: browser };
    browser.calls++;
    try {
      const outcome = await browser.server.call(tool, input, ctx);
      for (const block of outcome.kind === "answered" ? outcome.result.content : []) {
        if (block.type === "text") block.text = await withSnapshot(block.text, browser.folder);
      }
      return outcome;
    } finally {
      browser.calls--;
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const browser of [this.#spare, ...this.#bySession.values()]) if (browser) this.#end(browser);
    await Promise.all(this.#closing);
  }

  /** The session's browser, or why there is none. */
  #take(session: string): Browser | string {
    if (this.#isClosed) return "The browser was closed.";
    if (!this.#bySession.has(session) && this.#bySession.size >= MAX_BROWSERS) {
      const idle = [...this.#bySession].find(([, { calls }]) => calls === 0);
      if (!idle) return `All ${MAX_BROWSERS} browsers are busy. Try again.`;
      this.#bySession.delete(idle[0]);
      this.#end(idle[1]);
    }
    const browser = this.#bySession.get(session) ?? this.#spare ?? this.#make();
    this.#spare = undefined;
    this.#bySession.delete(session);
    this.#bySession.set(session, browser);
    return browser;
  }

  #make(): Browser {
    try {
      const folder = mkdtempSync(join(tmpdir(), "tsmanus-browser-"));
      return { server: new McpServer({ ...this.#options, cwd: folder }), folder, calls: 0 };
    } catch (cause) {
      throw new TSManusError("mcp_error", `Cannot make a folder for the browser in ${tmpdir()}.`, { cause });
    }
  }

  #end({ server, folder }: Browser): void {
    const ended: Promise<void> = server
      .close()
      .then(() => rm(folder, { recursive: true, force: true }))
      .catch(() => undefined)
      .finally(() => this.#closing.delete(ended));
    this.#closing.add(ended);
  }
}

async function withSnapshot(text: string, folder: string): Promise<string> {
  const [link, name] = SNAPSHOT_LINK.exec(text) ?? [];
  if (!link || !name) return text;
  const path = join(folder, name);
  const page = await readFile(path, "utf8").catch(() => "Call browser_snapshot to see the page.");
  await rm(path, { force: true });
  return text.replace(link, () => page);
}
