import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { checkCounts, checkNames } from "../../core/settings.js";
import type { Tool } from "../../core/tool.js";
import { MARGIN_MS, withDeadline } from "../deadline.js";
import { refusingBadInput } from "../refusals.js";
import { allowList } from "./allow-list.js";

const MAX_URL_LENGTH = 8192;

export interface WebFetchOptions {
  /** What may be fetched although it is not public: `wiki.internal`, `127.0.0.1:3000`, `10.1.0.0/16`. */
  readonly allow?: readonly string[];
  /** Of a page, after decompression. The rest is not read. Defaults to 5,000,000. */
  readonly maxBytes?: number;
  /** For a call, with its redirects and the conversion. Defaults to 30 seconds. */
  readonly timeoutMs?: number;
}

/** The tool `web_fetch`, which gives a page as Markdown. It connects to public addresses only, and to `allow`. */
export function webFetchTool(options: WebFetchOptions = {}): Tool {
  checkNames("web_fetch", options, ["allow", "maxBytes", "timeoutMs"]);
  const { allow = [], maxBytes = 5_000_000, timeoutMs = 30_000 } = options;
  checkCounts("web_fetch", { maxBytes, timeoutMs });
  const allows = allowList(allow);
  return defineTool({
    name: "web_fetch",
    description: "Read a web page as Markdown, or a text file such as JSON or CSV as it is.",
    input: z.object({
      url: z.string().max(MAX_URL_LENGTH).describe("Starts with https:// or http://."),
      whole_page: z.boolean().optional().describe("Keep menus and lists of links, not only the main text."),
      encoding: z.string().max(40).optional().describe("In place of the one that the page declares."),
    }),
    effect: "read",
    // One site's failures say nothing about the next.
    breaker: false,
    timeoutMs: timeoutMs + MARGIN_MS,
    maxConcurrency: 16,
    execute: ({ url, whole_page: isWhole = false, encoding }, ctx) =>
      refusingBadInput(ctx, async () => {
        const { readPage } = await import("./page.js");
        const deadline = {
          ms: timeoutMs,
          message: `${url} was not read within ${timeoutMs / 1000} s.`,
          signal: ctx.signal,
        };
        return withDeadline(deadline, (signal) => readPage({ url, isWhole, encoding, allows, maxBytes }, signal));
      }),
  });
}
