import type { GeneralAgentOptions } from "../../manus/agent.js";
import { wrongCall } from "../exit.js";

/** The general agent's reach on the web, as the environment sets it. Of two search services, SearXNG is used. */
export function webSettings(env: NodeJS.ProcessEnv): Pick<GeneralAgentOptions, "webFetch" | "webSearch"> {
  const setting = (name: string): string | undefined => env[name]?.trim() || undefined;
  const fetching = setting("WEB_FETCH")?.toLowerCase() ?? "on";
  if (fetching !== "on" && fetching !== "off") throw wrongCall("WEB_FETCH must be on or off.");
  const webFetch = fetching === "on" && { allow: setting("WEB_FETCH_ALLOW")?.match(/[^\s,]+/g) ?? [] };
  const [url, apiKey] = [setting("SEARXNG_URL"), setting("TAVILY_API_KEY")];
  if (url) return { webFetch, webSearch: { provider: "searxng", url } };
  if (apiKey) return { webFetch, webSearch: { provider: "tavily", apiKey, url: setting("TAVILY_API_URL") } };
  return { webFetch };
}
