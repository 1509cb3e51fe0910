import type { Entry, ToolFinished, ToolStarted } from "../../core/entries.js";
import type { Identity } from "../../core/identity.js";
import type { Answer, Request } from "../../core/requests.js";
import type { Append, SessionKey } from "../../core/store.js";
import type { Effect } from "../../core/tool.js";
import type { ToolWaiting } from "../../core/waits.js";
import { JobRecorder } from "./job-recorder.js";

/** One entry into a tool's `execute`. */
export interface Execution {
  readonly tool: string;
  readonly identity: Identity;
  /** As canonical JSON. */
  readonly input: string;
  readonly effect: Effect;
  readonly isIdempotent: boolean;
  readonly needsApproval: boolean;
  readonly idempotencyKey: string;
  readonly businessKey: string | undefined;
  /** The ids that `ctx.schedule` gave it. */
  readonly schedules: string[];
  end: "running" | "returned" | "refused" | "threw";
  /** What it returned. */
  value?: unknown;
}

export interface SeenCall {
  readonly executions: Execution[];
  /** The latest intent that was stored. */
  intent?: ToolStarted & { readonly isFlushed: boolean };
  /** Its latest wait. */
  waiting?: ToolWaiting;
  result?: ToolFinished;
  /** The ids of the schedules that were stored for it. */
  readonly schedules: string[];
  /** The latest approval that it asked for. */
  approval?: Request;
}

/** What really happened in one case. It is kept outside every runtime, and never read back from the store. */
export class Recorder {
  /** The entries that the store said it had stored. */
  readonly journals = new Map<string, { readonly session: SessionKey; readonly entries: Entry[] }>();
  readonly identities = new Map<string, Identity>();
  /** The answers that the kit gave, by request id. */
  readonly answers = new Map<string, Answer>();
  readonly executions: Execution[] = [];
  /** The names of the tools whose executions are seen. */
  readonly tools = new Set<string>();
  readonly jobs = new JobRecorder();
  readonly #calls = new Map<string, SeenCall>();

  call({ runId, callId }: { readonly runId: string; readonly callId: string }): SeenCall {
    const key = `${runId} ${callId}`;
    const call = this.#calls.get(key) ?? { executions: [], schedules: [] };
    this.#calls.set(key, call);
    return call;
  }

  callWithKey(idempotencyKey: string): SeenCall | undefined {
    return [...this.#calls.values()].findLast(({ executions }) =>
      executions.some((each) => each.idempotencyKey === idempotencyKey),
    );
  }

  /** The entries of all sessions. */
  entries(): Entry[] {
    return [...this.journals.values()].flatMap(({ entries }) => entries);
  }

  stored({ tenant, sessionId, flush = false }: Append, entry: Entry): void {
    const key = JSON.stringify([tenant, sessionId]);
    const journal = this.journals.get(key) ?? { session: { tenant, sessionId }, entries: [] };
    this.journals.set(key, journal);
    journal.entries.push(entry);
    if (entry.type === "run.started") this.identities.set(entry.runId, entry.identity);
    if (entry.type === "tool.started") this.call(entry).intent = { ...entry, isFlushed: flush };
    if (entry.type === "tool.waiting") this.call(entry).waiting = entry;
    if (entry.type === "tool.finished") this.call(entry).result = entry;
    if (entry.type === "request.opened" && entry.request.kind === "approval") {
      this.call(entry.request).approval = entry.request;
    }
  }
}
