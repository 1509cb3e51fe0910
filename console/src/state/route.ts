import { Cell } from "./cell.js";

export const TABS = ["chat", "steps", "timeline", "files"] as const;
/** The pages that are not a run's. Each list is one entry of the side bar. */
export const SECTIONS = [["inbox", "decisions"], ["schedules", "waits"], ["usage"]] as const;

export type Tab = (typeof TABS)[number];
export type PageName = (typeof SECTIONS)[number][number];
export type Route =
  | { readonly page: "start" }
  | { readonly page: PageName; readonly requestId?: string }
  | { readonly page: "run"; readonly runId: string; readonly tab: Tab };

function routeOf(hash: string): Route {
  const [, page, id = "", tab] = hash.split("/");
  if (page === "runs" && /^[\w-]+$/.test(id))
    return { page: "run", runId: id, tab: TABS.find((t) => t === tab) ?? "chat" };
  const name = SECTIONS.flat().find((each) => each === page);
  return name ? { page: name, requestId: id || undefined } : { page: "start" };
}

export function sectionOf(page: PageName): readonly PageName[] {
  return SECTIONS.find((pages) => pages.some((each) => each === page)) ?? [];
}

export function runLink(runId: string, tab: Tab = "chat"): string {
  return tab === "chat" ? `#/runs/${runId}` : `#/runs/${runId}/${tab}`;
}

export const route = new Cell(routeOf(location.hash));

addEventListener("hashchange", () => route.set(routeOf(location.hash)));
