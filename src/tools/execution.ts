import type { ToolFinished, ToolStarted } from "../core/entries.js";
import type { Middleware, ToolOutcome } from "../core/extension.js";
import type { ImagePart } from "../core/messages.js";
import type { CallState } from "../core/state.js";
import type { Effect, RunEnding, Tool } from "../core/tool.js";
import type { Changes } from "./changes.js";
import type { CallHost } from "./host.js";

export const WAITING: ToolOutcome = Object.freeze({ status: "waiting", output: "" });

/** What really became of a call. It is kept apart from the outcome, which middleware can rewrite. */
export interface CallRecord {
  /** An attempt may have taken effect, and nothing since has told. */
  unresolved: boolean;
  /** The last attempt's own outcome. */
  ran?: ToolOutcome;
  via?: ToolFinished["via"];
  repeats?: string;
  changes?: Changes;
  ending?: RunEnding;
  images?: readonly ImagePart[];
  blockedOn?: string;
}

/** A call that has passed policy and approval, with the input that passed. */
export interface AuthorisedCall {
  readonly host: CallHost;
  readonly call: CallState;
  readonly tool: Tool;
  readonly input: unknown;
  /** `input` as JSON, at the time it was authorised. */
  readonly inputText: string;
  readonly effect: Effect;
  readonly traceparent: string;
  readonly signal: AbortSignal;
  readonly record: CallRecord;
}

export type Guard = Middleware<AuthorisedCall, ToolOutcome>;

export function isRepeatable({ effect, idempotent }: Pick<ToolStarted, "effect" | "idempotent">): boolean {
  return effect === "read" || idempotent === true;
}

/** Whether the run must know the call's outcome before it goes on. */
export function mustSettle({ effect, key }: ToolStarted): boolean {
  return effect === "external" || key !== undefined;
}

export function idempotencyKeyOf(runId: string, call: CallState): string {
  return call.started?.adopts ?? `${runId}.${call.id}`;
}

/** The call is under way, and if it were interrupted its outcome would have to be settled. */
export function isUnsettled({ started, result, open, waiting, paused }: CallState): boolean {
  return !!started && mustSettle(started) && !result && !open && !waiting && !paused;
}
