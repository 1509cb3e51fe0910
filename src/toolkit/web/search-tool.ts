import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import { checkNames } from "../../core/settings.js";
import type { Tool } from "../../core/tool.js";
import { refusingBadInput } from "../refusals.js";

const TAVILY_URL = "https://api.tavily.com";
const DEFAULT_COUNT = 8;

/** `url` is the service's base URL, or that of its `/search`. It may be private, and may hold a user and password. */
export type WebSearchOptions =
  | { readonly provider: "searxng"; readonly url: string }
  | { readonly provider: "tavily"; readonly apiKey: string; readonly url?: string };

export interface SearchService {
  readonly endpoint: URL;
  /** Tavily has one, and SearXNG none. */
  readonly apiKey?: string;
}

/** The tool `web_search`, which gives titles, URLs and excerpts from a SearXNG server or from Tavily. */
export function webSearchTool(options: WebSearchOptions): Tool {
  const service = serviceOf(options);
  return defineTool({
    name: "web_search",
    description: "Search the web. It gives the titles, URLs and excerpts of pages.",
    input: z.object({
      query: z.string().trim().min(1).max(400),
      count: z.int().min(1).max(20).optional().describe(`Of results. Default ${DEFAULT_COUNT}.`),
    }),
    effect: "read",
    execute: ({ query, count = DEFAULT_COUNT }, ctx) =>
      refusingBadInput(ctx, async () => {
        const { searchWeb } = await import("./search.js");
        return searchWeb(service, query, count, ctx.signal);
      }),
  });
}

/** No message repeats a setting, which may hold a secret. */
function serviceOf(options: WebSearchOptions): SearchService {
  const wrong = (problem: string): TSManusError => new TSManusError("invalid_config", `web_search needs ${problem}.`);
  if (options?.provider !== "searxng" && options?.provider !== "tavily")
    throw wrong('a provider: "searxng" or "tavily"');
  const isTavily = options.provider === "tavily";
  checkNames("web_search", options, ["provider", "url", ...(isTavily ? ["apiKey"] : [])]);
  const endpoint = URL.parse(options.url ?? (isTavily ? TAVILY_URL : ""));
  if (!endpoint || !/^https?:$/.test(endpoint.protocol)) throw wrong("a url that starts with https:// or http://");
  endpoint.pathname = endpoint.pathname.replace(/(\/search)?\/?$/, "/search");
  if (!isTavily) return { endpoint };
  const apiKey = typeof options.apiKey === "string" ? options.apiKey.trim() : "";
  if (!/^[!-~]+$/.test(apiKey)) throw wrong("Tavily's apiKey, in ASCII and without spaces");
  return { endpoint, apiKey };
}
