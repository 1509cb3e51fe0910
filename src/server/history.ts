import { charsOf } from "../core/json-size.js";
import type { Input } from "../core/messages.js";
import type { RunSummary } from "../core/result.js";
import type { RunFilter, RuntimeView } from "../runtime/api.js";

/** A page of history ends once it has this much, since inputs can hold images. */
const PAGE_CHARS = 8_000_000;

export interface RunPage {
  readonly runs: readonly RunSummary[];
  /** The `before` of the next page, if there is one. */
  readonly next?: string;
}

export async function pageOfRuns(view: RuntimeView, filter: RunFilter & { limit: number }): Promise<RunPage> {
  const runs = await view.runs(filter);
  const before = runs[filter.limit - 1]?.runId;
  const hasMore = before !== undefined && (await view.runs({ ...filter, before, limit: 1 })).length > 0;
  return { runs, next: hasMore ? before : undefined };
}

/** What `toItem` makes of each of a session's runs, newest first. */
export async function pageOfHistory<Item>(
  view: RuntimeView,
  filter: RunFilter & { limit: number },
  toItem: (run: RunSummary) => Promise<Item>,
): Promise<{ items: Item[]; next?: string }> {
  const { runs, next } = await pageOfRuns(view, filter);
  const items: Item[] = [];
  let chars = 0;
  for (const run of runs) {
    if (chars > PAGE_CHARS) return { items, next: runs[items.length - 1]?.runId };
    items.push(await toItem(run));
    chars += charsOf(items.at(-1));
  }
  return { items, next };
}

/** The whole input, of which a summary has only the start. */
export async function inputOf(view: RuntimeView, { runId, title }: RunSummary): Promise<Input> {
  for await (const event of (await view.open(runId)).events()) if (event.type === "run.started") return event.input;
  return title;
}
