import type { Limits } from "../../../src/core/agent.js";
import type { Answer, Request } from "../../../src/core/requests.js";
import type { RunSummary } from "../../../src/core/result.js";
import type { AgentDescription, SeenPrompt } from "../../../src/runtime/api.js";
import { get, post, request } from "./http.js";

export interface Me {
  readonly user: string;
  readonly roles: readonly string[];
  readonly limits: { readonly maxUploadBytes: number };
}

export interface StoredFile {
  readonly path: string;
  readonly size: number;
  readonly modifiedAt: number;
}

export interface NewMessage {
  readonly text: string;
  /** The names of files that are already uploaded. */
  readonly files: readonly string[];
  /** The same each time that this message is tried, so that it starts one run at most. */
  readonly key: string;
}

export type RunQuery = { search?: string; status?: string; sessionId?: string; limit: number };

export const MAX_PAGE = 500;

const segment = encodeURIComponent;
const files = (sessionId: string): string => `sessions/${segment(sessionId)}/files`;
const file = (sessionId: string, path: string): string => [files(sessionId), ...path.split("/").map(segment)].join("/");

export const getMe = (): Promise<Me> => get("me");
export const getAgents = (): Promise<{ agents: AgentDescription[] }> => get("agents");
export const getRuns = (query: RunQuery): Promise<{ runs: RunSummary[]; next?: string }> => get("runs", query);
export const getRun = (runId: string): Promise<RunSummary> => get(`runs/${runId}`);
export const getPrompt = (runId: string, step: number): Promise<SeenPrompt> =>
  get(`runs/${runId}/steps/${step}/prompt`);
export const getRequests = (): Promise<{ requests: Request[] }> => get("requests");
export const getFiles = (sessionId: string): Promise<{ files: StoredFile[]; complete: boolean }> =>
  get(files(sessionId));

export const cancel = (runId: string): Promise<unknown> => post(`runs/${runId}/cancel`, {});
export const resume = (runId: string, limits?: Limits): Promise<unknown> => post(`runs/${runId}/resume`, { limits });
export const steer = (runId: string, text: string): Promise<unknown> => post(`runs/${runId}/messages`, { text });

export function respond({ runId, id }: Request, answer: Answer): Promise<unknown> {
  return post(`runs/${runId}/requests/${segment(id)}`, answer);
}

/** Gives the run's id. */
export async function start(agent: string | undefined, sessionId: string, message: NewMessage): Promise<string> {
  const body = { agent, sessionId, input: message.text, files: message.files };
  return (await (await post("runs", body, { "idempotency-key": message.key })).json()).runId;
}

export async function readFile(sessionId: string, path: string): Promise<Blob> {
  return (await request(file(sessionId, path))).blob();
}

export function uploadFile(sessionId: string, body: File): Promise<unknown> {
  return request(file(sessionId, body.name), { method: "PUT", body });
}
