import { kindOfField } from "../../core/entry-types.js";
import { isShown, type RunEvent, type ShownEntry, type StoredEvent } from "../../core/events.js";
import type { Extension } from "../../core/extension.js";
import type { RunInfo } from "../../core/identity.js";
import { deepFreeze, runInfoOf } from "../../core/projection.js";
import { sourceOf } from "../../core/sources.js";
import type { SessionState } from "../../core/state.js";
import type { Append } from "../../core/store.js";
import { detached } from "../detach.js";
import type { Redactor } from "./redactor.js";

/** The one way out for a runtime's events. It makes them from entries, redacted, for watchers and for the extensions' listeners. */
export class EventDispatcher {
  readonly redactor: Redactor;
  readonly extensions: readonly Extension[];
  readonly #listeners: readonly Extension[];

  constructor(redactor: Redactor, extensions: readonly Extension[]) {
    this.redactor = redactor;
    this.extensions = extensions;
    this.#listeners = extensions.filter((extension) => extension.onEvent);
  }

  eventOf(entry: ShownEntry, traceId: string, cursor: string = String(entry.seq)): StoredEvent {
    const event: Record<string, unknown> = {};
    for (const [field, value] of Object.entries(entry)) {
      const kind = kindOfField(entry, field);
      // An event shares its values with the run's state, which a listener must not be able to change.
      if (kind === "plain") event[field] = deepFreeze(value);
      else if (kind !== "private") event[field] = this.redactor.fields(deepFreeze(value), kind === "content");
    }
    const source = sourceOf(entry);
    return Object.assign(event, { cursor, traceId }, source && { source }) as unknown as StoredEvent;
  }

  /** Gives listeners the entries of an append that this process made. */
  emitStored({ entries, sessionId }: Append, { run }: SessionState, pastRun: RunInfo | undefined): void {
    if (this.#listeners.length === 0 || !run) return;
    const info = pastRun ?? runInfoOf(run, sessionId);
    for (const entry of entries)
      if (entry.runId === info.runId && isShown(entry)) this.emit(this.eventOf(entry, info.traceId), info);
  }

  emit(event: RunEvent, run: RunInfo): void {
    // A listener's failure is its own: it must not end a run, or the process.
    for (const listener of this.#listeners) detached(async () => listener.onEvent?.(event, run)).catch(() => {});
  }
}
