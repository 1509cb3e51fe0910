import { Cell } from "./cell.js";

export const TABS = ["chat", "timeline", "files"] as const;

export type Tab = (typeof TABS)[number];
export type Route =
  | { readonly page: "start" }
  | { readonly page: "inbox"; readonly requestId?: string }
  | { readonly page: "run"; readonly runId: string; readonly tab: Tab };

function routeOf(hash: string): Route {
  const [, page, id = "", tab] = hash.split("/");
  if (page === "runs" && /^[\w-]+$/.test(id))
    return { page: "run", runId: id, tab: TABS.find((t) => t === tab) ?? "chat" };
  return page === "inbox" ? { page, requestId: id || undefined } : { page: "start" };
}

export function runLink(runId: string, tab: Tab = "chat"): string {
  return tab === "chat" ? `#/runs/${runId}` : `#/runs/${runId}/${tab}`;
}

export const route = new Cell(routeOf(location.hash));

addEventListener("hashchange", () => route.set(routeOf(location.hash)));
