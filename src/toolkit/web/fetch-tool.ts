import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { checkOptions, is } from "../../core/options.js";
import type { Tool, ToolContext } from "../../core/tool.js";
import { MARGIN_MS, withDeadline } from "../deadline.js";
import { MAX_DOCUMENT_BYTES } from "../documents/format.js";
import { refusingBadInput } from "../refusals.js";
import type { Files } from "../workspace/files.js";
import { allowList } from "./allow-list.js";

const MAX_URL_LENGTH = 8192;

export interface WebFetchOptions {
  /** What may be fetched although it is not public: `wiki.internal`, `127.0.0.1:3000`, `10.1.0.0/16`. */
  readonly allow?: readonly string[];
  /** After decompression. Defaults to 5,000,000 for a page, whose rest is not read, and to 64 MiB for a file. */
  readonly maxBytes?: number;
  /** For a call, with its redirects and the conversion. Defaults to 30 seconds. */
  readonly timeoutMs?: number;
}

export const WEB_FETCH = is.options<WebFetchOptions>({
  allow: is.listOf(is.text),
  maxBytes: is.atLeast(1),
  timeoutMs: is.atLeast(1),
});

const fetchInput = z.object({
  url: z.string().max(MAX_URL_LENGTH).describe("Starts with https:// or http://."),
  whole_page: z.boolean().optional().describe("Keep menus and footers, not only the main text."),
  encoding: z.string().max(40).optional().describe("In place of the one that the page declares."),
});

const savingInput = fetchInput.extend({
  save_as: z.string().optional().describe("Download it to this path in the workspace."),
});

/** The tool `web_fetch`, which gives a page or a document as text. It connects to public addresses only, and to `allow`. */
export function webFetchTool(options: WebFetchOptions = {}): Tool {
  checkOptions("web_fetch", options, WEB_FETCH);
  return fetchTool(options);
}

/** With `files`, it can also save what it fetches. */
export function fetchTool(options: WebFetchOptions = {}, files?: Files): Tool {
  const { allow = [], maxBytes = 5_000_000, timeoutMs = 30_000 } = options;
  const allows = allowList(allow);
  const maxFileBytes = options.maxBytes ?? MAX_DOCUMENT_BYTES;
  const reach = { allows, workspaceOf: files?.workspaceOf };

  async function fetch(input: z.output<typeof savingInput>, ctx: ToolContext, signal: AbortSignal): Promise<unknown> {
    const { url, whole_page: isWhole = false, encoding, save_as: path } = input;
    const { store } = ctx;
    const checkRedirect = async (first: URL, next: URL): Promise<void> =>
      store && (await import("./consent.js")).checkRedirect(first, next, { ...reach, run: ctx, store });
    const request = { url, allows, maxFileBytes, checkRedirect };
    if (files && path) {
      const [{ saveBody }, workspace] = await Promise.all([import("./save.js"), files.workspaceOf(ctx)]);
      return saveBody(ctx, request, { ...files, workspace, path }, signal);
    }
    const { readPage } = await import("./page.js");
    return readPage({ ...request, isWhole, encoding, maxBytes, canSave: files !== undefined }, signal);
  }

  return defineTool({
    name: "web_fetch",
    description: "Read a web page as Markdown, a PDF or Office document as text, or JSON and CSV as they are.",
    input: (files ? savingInput : fetchInput) as typeof savingInput,
    effect: files ? ({ save_as }) => (save_as ? "write" : "read") : "read",
    confirmation: async ({ url }, run, store) =>
      (await import("./consent.js")).reasonToConfirmFetch(url, { ...reach, run, store }),
    // A save writes its file whole or not at all.
    ...(files && { idempotent: true }),
    // One site's failures say nothing about the next.
    breaker: false,
    timeoutMs: timeoutMs + MARGIN_MS,
    maxConcurrency: 16,
    execute: (input, ctx) => {
      const message = `${input.url} was not read within ${timeoutMs / 1000} s.`;
      const deadline = { ms: timeoutMs, message, signal: ctx.signal };
      return refusingBadInput(ctx, () => withDeadline(deadline, (signal) => fetch(input, ctx, signal)));
    },
  });
}
