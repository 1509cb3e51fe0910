import { TSManusError } from "../../core/errors.js";
import type { RunEvent } from "../../core/events.js";
import { readEntries } from "../../core/paging.js";
import type { Subscription } from "./subscription.js";
import type { Watch } from "./watch.js";

function seqOf(cursor: string | undefined): number {
  if (cursor === undefined) return 0;
  if (/^\d{1,9}$/.test(String(cursor))) return Number(cursor);
  throw new TSManusError("invalid_input", "`after` must be the `cursor` of one of the run's events.");
}

/** A run's stored events, gapless and in order, with live ones between them while this process drives it. */
export function watchEvents(
  watch: Watch,
  after: string | undefined,
  signal: AbortSignal | undefined,
): AsyncGenerator<RunEvent> {
  const { engine, runId, session } = watch;
  let seq = Math.max(seqOf(after), watch.firstSeq - 1);
  // At once, not at the first `next()`, so that no delta is missed.
  let subscription = subscribe();

  function subscribe(): Subscription | undefined {
    return watch.drive()?.feed.subscribe();
  }

  async function* stored(until: number): AsyncGenerator<RunEvent> {
    for await (const entry of readEntries(engine.store, session, seq, until)) {
      if (signal?.aborted) return;
      seq = entry.seq;
      if (entry.runId === runId) yield engine.outlet.eventOf(entry);
    }
  }

  async function* events(): AsyncGenerator<RunEvent> {
    const wake = (): void => subscription?.wake();
    signal?.addEventListener("abort", wake);
    try {
      while (!signal?.aborted) {
        subscription ??= subscribe();
        if (!subscription) {
          const { result, storedUpTo } = await watch.look();
          subscription = subscribe();
          if (subscription) continue;
          if (seq < storedUpTo) yield* stored(storedUpTo);
          if (result) return;
          await watch.pause();
        } else if (seq < subscription.storedUpTo) {
          yield* stored(subscription.storedUpTo);
        } else if (!subscription.isEmpty) {
          for (const item of subscription.take()) {
            if (signal?.aborted) return;
            if (!("seq" in item)) yield item;
            else if (item.seq > seq) {
              seq = item.seq;
              if (item.runId === runId) yield engine.outlet.eventOf(item);
            }
          }
        } else if (subscription.isEnded) {
          subscription = undefined;
        } else {
          await subscription.changed();
        }
      }
    } finally {
      signal?.removeEventListener("abort", wake);
      subscription?.end();
    }
  }

  return events();
}
