import type { Entry } from "../../core/entries.js";
import type { StoredEvent } from "../../core/events.js";
import type { ChildAdvanced } from "../../core/family/entries.js";
import { readEntries } from "../../core/paging.js";
import type { Watch } from "./watch.js";

/**
 * The events that a `child.advanced` entry stands for. A cursor is the path of `seq`s from the watched run down
 * to the entry, so every reader gets one order. `seen` is the rest of the path of the last event that was read.
 */
export async function* descendantEvents(
  watch: Watch,
  { childRunId, childSessionId, after, upTo }: ChildAdvanced,
  cursor: string,
  seen: readonly number[],
): AsyncGenerator<StoredEvent> {
  const { engine, session, traceId } = watch;
  const [last = after, ...deeper] = seen;
  const from = Math.max(after, deeper.length > 0 ? last - 1 : last);
  for await (const entry of readEntries(
    engine.store,
    { tenant: session.tenant, sessionId: childSessionId },
    from,
    upTo,
  )) {
    if (entry.runId !== childRunId || repeatsParent(entry)) continue;
    const path = `${cursor}.${entry.seq}`;
    if (entry.type === "child.advanced") yield* descendantEvents(watch, entry, path, entry.seq === last ? deeper : []);
    else if (entry.type !== "child.woken") yield engine.outlet.eventOf(entry, traceId, path);
  }
}

/** The parent tells of the child's start and end, and of the answers that it passed down. */
export function repeatsParent(entry: Entry): boolean {
  return entry.type.startsWith("run.") || (entry.type === "request.answered" && entry.relayed === true);
}
