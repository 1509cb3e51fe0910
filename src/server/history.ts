import type { Input } from "../core/messages.js";
import type { RunSummary } from "../core/result.js";
import type { RunFilter, RuntimeView } from "../runtime/api.js";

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

/** The whole input, of which a summary has only the start. */
export async function inputOf(view: RuntimeView, { runId, title }: RunSummary): Promise<Input> {
  for await (const event of (await view.open(runId)).events()) if (event.type === "run.started") return event.input;
  return title;
}
