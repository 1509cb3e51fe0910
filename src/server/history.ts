import type { Input } from "../core/messages.js";
import type { RunSummary } from "../core/result.js";
import type { RunFilter, RuntimeView } from "../runtime/api.js";

export interface RunPage {
  readonly runs: readonly RunSummary[];
  /** The `before` of the next page, if there is one. */
  readonly next?: string;
}

export async function pageOfRuns(view: RuntimeView, filter: RunFilter & { limit: number }): Promise<RunPage> {
  const found = await view.runs({ ...filter, limit: filter.limit + 1 });
  const runs = found.slice(0, filter.limit);
  return { runs, next: found.length > runs.length ? runs.at(-1)?.runId : undefined };
}

/** The whole input, of which a summary has only the start. */
export async function inputOf(view: RuntimeView, { runId, title }: RunSummary): Promise<Input> {
  for await (const event of (await view.open(runId)).events()) if (event.type === "run.started") return event.input;
  return title;
}
