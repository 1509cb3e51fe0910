import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { hasCode, messageOf, TSManusError } from "../../../core/errors.js";
import type { ToolContext } from "../../../core/tool.js";
import { scaledImage } from "../../images.js";
import type { Allows } from "../../web/allow-list.js";
import { type GuardProxy, startGuardProxy } from "../../web/guard-proxy.js";
import { confirmedSites } from "../../web/provenance.js";
import { errnoOf } from "../../workspace/disk.js";
import { filesOf } from "../../workspace/files.js";
import { nearestHint } from "../../workspace/nearest.js";
import type { CallOutcome } from "../server.js";
import { isLoopback, parseAddress, WORKSPACE_HOST } from "./address.js";
import { Browser } from "./browser.js";
import { NAVIGATE, SCREENSHOT, TABS } from "./definitions.js";
import { configFor, type Launch } from "./launch.js";
import { noServerAt, ownServer, type Reach, startLocalProxy } from "./local-proxy.js";
import { formatFor, saveDownload, saveScreenshot } from "./saving.js";
import { pageAt, urlOfPage } from "./workspace-site.js";

const WEB_ADVICE = "A page on the web starts with https://.";
const BLOCKED = /net::ERR_TUNNEL_CONNECTION_FAILED|chrome-error:|status of 403 \(Your own page may not reach/;
const HOW_TO_REACH =
  "Your own pages reach no outside host, unless browser_navigate names it in hosts and the user confirms. To visit a site, open its URL.";
const STILL_DOWNLOADING = "A download is still under way. Call browser_wait_for with a time, and it is saved then.";

type Input = Readonly<Record<string, unknown>>;
type Side = "web" | "local";

/**
 * One session's browsing. The web and the run's own pages each have a browser, so that no site can read the workspace or
 * the sandbox's servers, and no page of the run can pass data to a site. Calls go to the one that last opened a page.
 */
export class Browsing {
  /** Those under way or waiting for their turn. */
  calls = 0;
  readonly #launch: Launch;
  readonly #reach: Reach;
  readonly #browsers = new Map<Side, Promise<Browser>>();
  #guard: GuardProxy | undefined;
  #side: Side = "web";
  #turn: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(launch: Launch, allows: Allows) {
    this.#launch = launch;
    this.#reach = { allows, confirmed: new Set() };
  }

  /** One call at a time, since each may change the page and take the downloads. */
  send(tool: ListedTool, input: Input, ctx: ToolContext): Promise<CallOutcome> {
    this.calls++;
    const outcome = this.#turn
      .then(() => this.#call(tool, input, ctx))
      .catch((error: unknown): CallOutcome => {
        if (!hasCode(error, "invalid_input")) throw error;
        return { kind: "rejected", reason: messageOf(error) };
      })
      .finally(() => this.calls--);
    this.#turn = outcome.catch(() => undefined);
    return outcome;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled([...this.#browsers.values()].map(async (browser) => (await browser).close()));
  }

  async #call(tool: ListedTool, given: Input, ctx: ToolContext): Promise<CallOutcome> {
    ctx.signal.throwIfAborted();
    const files = filesOf(ctx);
    // With a file name, a result would go into the server's folder and not to the model. `_meta` could name another folder.
    const { filename, hosts, _meta, ...rest } = given;
    const input: Record<string, unknown> = rest;
    const name = tool.name === SCREENSHOT && filename ? String(filename) : undefined;
    if (name) input.type = await formatFor(name, ctx, files);
    this.#reach.scope = ctx.scope;
    if (files) this.#reach.workspace = () => files.workspaceOf(ctx);
    if (input.url && (tool.name === NAVIGATE || (tool.name === TABS && input.action === "new"))) {
      const { side, url } = await this.#route(String(input.url), ctx);
      if (side === "local" && ctx.store) this.#reach.confirmed = await confirmedSites(ctx, ctx.store);
      [this.#side, input.url] = [side, url.href];
    }
    const browser = await this.#browser(this.#side);
    const outcome = await browser.call(tool, input, ctx);
    if (outcome.kind !== "answered") return outcome;

    const { content } = outcome.result;
    const notes: string[] = [];
    const image = content.find((block) => block.type === "image");
    if (image && files) notes.push(await saveScreenshot(image, name, ctx, files));
    if (image && (input.fullPage || input.target)) await scaleDown(image, ctx.signal);
    const keep = async (path: string, size: number): Promise<void> =>
      void notes.push(await saveDownload(path, size, ctx, files));
    if (await browser.takeDownloads(keep, ctx.signal)) notes.push(STILL_DOWNLOADING);
    if (this.#side === "local" && wasBlocked(outcome.result)) notes.push(HOW_TO_REACH);
    if (notes.length > 0) content.push({ type: "text", text: notes.join("\n") });
    return outcome;
  }

  /** Throws `invalid_input` for what may not be opened. The browser would report that without its reason. */
  async #route(given: string, ctx: ToolContext): Promise<{ side: Side; url: URL }> {
    const address = parseAddress(given);
    if ("path" in address) return { side: "local", url: urlOfPage(await findPage(address.path, ctx), address.suffix) };
    const { url } = address;
    const server = await ownServer(url, ctx.scope);
    server?.destroy();
    if (server || url.host === WORKSPACE_HOST) return { side: "local", url };
    await this.#browser("web");
    const refusal = await this.#guard?.refusalOf(url.href);
    if (refusal) throw new TSManusError("invalid_input", isLoopback(url) && filesOf(ctx) ? noServerAt(url) : refusal);
    return { side: "web", url };
  }

  #browser(side: Side): Promise<Browser> {
    if (this.#isClosed) throw new TSManusError("invalid_input", "The browser was closed.");
    const browser = this.#browsers.get(side) ?? (side === "web" ? this.#openWeb() : this.#openLocal());
    this.#browsers.set(side, browser);
    browser.catch(() => this.#browsers.delete(side));
    return browser;
  }

  async #openWeb(): Promise<Browser> {
    const { web } = this.#launch;
    const { args = [] } = web;
    // A proxy of the host's own decides for itself what may be reached.
    if (args.some((arg) => arg.startsWith("--proxy-server"))) return Browser.open(web, configFor({}));
    const guard = await startGuardProxy(this.#reach.allows);
    this.#guard = guard;
    // On the command line, since the host's own --config takes the place of ours.
    return Browser.open(
      { ...web, args: [...args, "--proxy-server", guard.url] },
      configFor({ isGuarded: true }),
      guard,
    );
  }

  async #openLocal(): Promise<Browser> {
    const proxy = await startLocalProxy(this.#reach);
    return Browser.open(this.#launch.local, configFor({ isGuarded: true, proxy: proxy.settings }), proxy);
  }
}

async function findPage(path: string, ctx: ToolContext): ReturnType<typeof pageAt> {
  const workspace = await filesOf(ctx)?.workspaceOf(ctx);
  if (!workspace)
    throw new TSManusError("invalid_input", `This agent has no workspace to open files in. ${WEB_ADVICE}`);
  try {
    return await pageAt(workspace, path);
  } catch (cause) {
    if (!errnoOf(cause)) throw cause;
    const hint = (await nearestHint(workspace, path)) || WEB_ADVICE;
    throw new TSManusError("invalid_input", `The workspace has no page ${path}. ${hint}`, { cause });
  }
}

/** Providers refuse an image that is as tall as a long page. The saved file keeps its size. */
async function scaleDown(image: { data: string; mimeType: string }, signal: AbortSignal): Promise<void> {
  const scaled = await scaledImage(Buffer.from(image.data, "base64"), signal).catch(() => undefined);
  if (scaled) Object.assign(image, { data: scaled.data, mimeType: scaled.mediaType });
}

function wasBlocked({ content }: CallToolResult): boolean {
  return content.some((block) => block.type === "text" && BLOCKED.test(block.text));
}
