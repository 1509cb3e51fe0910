import type { Limits } from "../core/agent.js";
import type { RunStarted } from "../core/entries.js";
import type { RunEvent } from "../core/events.js";
import type { JsonObject } from "../core/json.js";
import type { Input } from "../core/messages.js";
import type { Answer } from "../core/requests.js";
import type { RunResult, RunSummary } from "../core/result.js";
import type { Schedule, ScheduleOptions } from "../core/schedules.js";
import type {
  AgentDescription,
  DecisionFilter,
  Erased,
  RunHandle,
  RuntimeView,
  SignalOptions,
  SignalReceipt,
  StartOptions,
} from "../runtime/api.js";
import type { ClientError } from "./errors.js";
import type { FilePreview, FileVersion } from "./files.js";

/** A function is called before each attempt. What it throws is passed on, and ends the call. */
type Supplied<Value> = Value | (() => Value | undefined | Promise<Value | undefined>);

export interface ClientOptions {
  /** Where the server is mounted, without `/v1`. In a browser it may be relative to the page. */
  readonly url: string | URL;
  /** Sent as `Authorization: Bearer`. */
  readonly token?: Supplied<string>;
  readonly headers?: Supplied<Readonly<Record<string, string>>>;
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** How long the server may be silent before a connection counts as lost. Defaults to 35 seconds: three heartbeats. */
  readonly timeoutMs?: number;
  readonly retry?: {
    /** For one call, the first included. Defaults to 6. Streams have no limit. */
    readonly attempts?: number;
    /** The first pause, which then doubles. Defaults to 500. */
    readonly delayMs?: number;
    /** The longest pause. A call fails at once if `Retry-After` asks for more. Defaults to 10 seconds. */
    readonly maxDelayMs?: number;
  };
}

export interface ClientStartOptions
  extends Pick<StartOptions, "sessionId" | "idempotencyKey" | "replaces" | "traceparent"> {
  /** Files of the session, already uploaded, that the model is told of. */
  readonly files?: readonly string[];
}

export interface WatchOptions {
  /** The `cursor` of the last event that the caller has. */
  readonly after?: string;
  /** Only stops the watching. */
  readonly signal?: AbortSignal;
  readonly onConnect?: () => void;
  /** A connection was lost or could not be made, and another will be tried. */
  readonly onDisconnect?: (error: ClientError) => void;
}

export interface ClientRunHandle<Output = unknown> extends Pick<RunHandle, "id" | "sessionId" | "send" | "cancel"> {
  /** Each stored event once and in order, over as many connections as it takes, until the run is finished or waiting. */
  events(options?: WatchOptions): AsyncIterable<RunEvent>;
  /** Resolves when the run is finished or waiting. Only `signal` ends the wait for a server that is away. */
  result(options?: Omit<WatchOptions, "after">): Promise<RunResult<Output>>;
}

export interface Page {
  /** The id of the last run of the previous page. */
  readonly before?: string;
  /** Defaults to 50; at most 1,000. */
  readonly limit?: number;
}

/** A run with its whole input, and the messages that were imported or forked before it. */
export type Turn = RunSummary & Pick<RunStarted, "input" | "history">;

export interface SessionFile {
  readonly path: string;
  readonly size: number;
  readonly modifiedAt: number;
}

export interface Me {
  readonly tenant: string;
  readonly user: string;
  readonly roles: readonly string[];
  readonly limits: { readonly maxBodyBytes: number; readonly maxUploadBytes: number };
}

type SameAsInLibrary =
  | "get"
  | "runs"
  | "sessions"
  | "rename"
  | "prompt"
  | "fork"
  | "requests"
  | "decisions"
  | "schedules"
  | "unschedule"
  | "notices"
  | "usage";

/** A `RuntimeView` over HTTP, for the identity that the server takes the caller for. */
export interface Client extends Pick<RuntimeView, SameAsInLibrary | "requestStatus"> {
  /** Resolves once the input is stored. Without `agent`, the run gets its session's, or else the server's first. */
  start<Output = unknown>(
    agent: string | undefined,
    input: Input | JsonObject,
    options?: ClientStartOptions,
  ): Promise<ClientRunHandle<Output>>;
  run<Output = unknown>(
    agent: string | undefined,
    input: Input | JsonObject,
    options?: ClientStartOptions,
  ): Promise<RunResult<Output>>;
  open(runId: string): Promise<ClientRunHandle>;
  resume(runId: string, options?: { limits?: Pick<Limits, "maxSteps" | "tokenBudget"> }): Promise<ClientRunHandle>;
  /** Starts a run in this one's place, with its exact input and messages. A repeat gives the same new run. */
  regenerate(runId: string): Promise<ClientRunHandle>;
  /** Succeeds too if this user has already given this very answer. If another came first, the error has its `decision`. */
  respond(runId: string, requestId: string, answer: Answer): Promise<ClientRunHandle>;
  /** All the decisions that match, in one file. */
  decisionsCsv(filter?: Omit<DecisionFilter, "limit">): Promise<string>;
  /** A session's conversation, newest first, without the runs that an edit has replaced. Pass `next` as `before`. */
  session(sessionId: string, page?: Page): Promise<{ runs: Turn[]; next?: string }>;
  erase(scope: { readonly sessionId: string }): Promise<Erased>;
  /** With `runId`, the files as that run left them. */
  files(sessionId: string, version?: Pick<FileVersion, "runId">): Promise<{ files: SessionFile[]; complete: boolean }>;
  /** Replaces a file of that name. The session need not have a run yet. */
  upload(sessionId: string, path: string, content: Blob | Uint8Array | string): Promise<SessionFile>;
  download(sessionId: string, path: string, version?: FileVersion): Promise<Blob>;
  /** A table, a document or a text file, read as the agent reads it. Pages come a few at a time, from `page` on. */
  preview(sessionId: string, path: string, options?: FileVersion & { readonly page?: number }): Promise<FilePreview>;
  /** All files, or those in `folder`, or those with `search` in their path. */
  zip(sessionId: string, filter?: { readonly folder?: string; readonly search?: string }): Promise<Blob>;
  /** Its kept versions go too, also where only they are left, unless `keepVersions` is set. */
  deleteFile(sessionId: string, path: string, options?: { readonly keepVersions?: boolean }): Promise<void>;
  /** Where a reply was lost, the receipt is that of the repeat. For an admin. */
  signal(name: string, payload?: unknown, options?: Pick<SignalOptions, "idempotencyKey">): Promise<SignalReceipt>;
  schedule(options: Omit<ScheduleOptions, "agent" | "context"> & { readonly agent?: string }): Promise<Schedule>;
  agents(): Promise<AgentDescription[]>;
  me(): Promise<Me>;
}
