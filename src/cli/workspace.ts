import type { JsonObject } from "../core/json.js";
import type { RunSummary } from "../core/result.js";
import type { SessionKey, Store } from "../core/store.js";
import { defaultWorkspace } from "../manus/workspaces.js";

/** The command keeps a run's workspace in its `context`, so that any later process finds it again. */
export function workspaceIn(run: SessionKey & { readonly context?: JsonObject }): string {
  const kept = run.context?.workspace;
  return typeof kept === "string" ? kept : defaultWorkspace(run);
}

/** Read from the store, since a redaction rule may alter the path in an event. */
export async function contextOfRun(store: Store, run: RunSummary): Promise<JsonObject | undefined> {
  const { firstSeq = 1 } = (await store.getRun(run.runId)) ?? {};
  const [first] = await store.read(run, firstSeq - 1, 1);
  return first?.type === "run.started" ? first.context : undefined;
}

export async function workspaceOfRun(store: Store, run: RunSummary): Promise<string> {
  return workspaceIn({ ...run, context: await contextOfRun(store, run) });
}
