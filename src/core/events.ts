import type { Entry } from "./entries.js";
import { ENTRY_TYPES } from "./entry-types.js";
import type { Json } from "./json.js";
import type { Source } from "./sources.js";

/** The entries that watchers get. The others only wake a run, keep a parent in step with its children, or belong to an erasure. */
export type ShownEntry = Exclude<
  Entry,
  { readonly type: "run.woken" | "child.advanced" | "child.woken" | "session.erasing" | "decision.kept" }
>;

export function isShown(entry: Entry): entry is ShownEntry {
  return ENTRY_TYPES[entry.type]?.isShown ?? true;
}

/** A journal entry on its way out. Pass `cursor` as `after` to get the events that follow it. */
export type StoredEvent = ShownEntry & {
  readonly cursor: string;
  readonly traceId: string;
  /** On the `tool.finished` of a successful call. */
  readonly source?: Source;
};

/** Seen only by those who watch at the time, in the process that executes the run or on its queue. */
export type LiveEvent = { readonly runId: string; readonly traceId: string } & (
  | { readonly type: "text.delta"; readonly text: string }
  | { readonly type: "reasoning.delta"; readonly text: string }
  | {
      /** Text from a child run, whose id is `runId`. It is not part of the answer. */
      readonly type: "child.delta";
      readonly text: string;
    }
  | {
      /** What a call under way gave to `ctx.progress`. */
      readonly type: "tool.progress";
      readonly callId: string;
      readonly tool: string;
      readonly data: Json;
    }
  | {
      /** The model starts its reply again: drop the partial text and reasoning. */
      readonly type: "model.retrying";
      readonly delayMs: number;
      readonly reason: string;
    }
);

export type ProgressEvent = Extract<LiveEvent, { readonly type: "tool.progress" }>;

/** Whether `earlier` is progress of the same call as `later`. */
export function isSameCall(earlier: Entry | LiveEvent, later: ProgressEvent): boolean {
  return earlier.type === later.type && earlier.runId === later.runId && earlier.callId === later.callId;
}

/** Later releases may add types and fields. Ignore those that you do not know. */
export type RunEvent = StoredEvent | LiveEvent;
