export type {
  Client,
  ClientOptions,
  ClientRunHandle,
  ClientStartOptions,
  Me,
  Page,
  SessionFile,
  Turn,
  WatchOptions,
} from "./client/api.js";
export { createClient } from "./client/client.js";
export { ClientError } from "./client/errors.js";
export type { FilePreview, FileVersion, TablePreview } from "./client/files.js";
export { randomKey } from "./client/keys.js";
export type { RunEvent } from "./core/events.js";
export type { Answer, Decision, Request } from "./core/requests.js";
export type { RunResult, RunSummary } from "./core/result.js";
export type { ListedDecision, ListedRequest, ListedSession, RequestStatus } from "./runtime/api.js";
