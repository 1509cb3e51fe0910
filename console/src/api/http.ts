import { Cell, keptCell } from "../state/cell.js";

export const token = keptCell("sessionStorage", "token");
export const isSignedOut = new Cell(false);

export class ApiError extends Error {
  /** 0 where no answer came. */
  readonly status: number;
  readonly code: string | undefined;

  constructor(status: number, message: string, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** Asking again later may work. */
  get canPass(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export interface Call {
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: BodyInit;
  readonly signal?: AbortSignal;
}

/** `path` is relative to the page, and so to wherever the server is mounted. */
export async function request(path: string, call: Call = {}): Promise<Response> {
  const headers = { ...call.headers, ...(token.value && { authorization: `Bearer ${token.value}` }) };
  const response = await fetch(`v1/${path}`, { ...call, headers, cache: "no-store" }).catch((cause: Error) => {
    throw new ApiError(0, cause.message);
  });
  if (response.ok) return response;
  if (response.status === 401) isSignedOut.set(true);
  // A proxy's error page is not JSON.
  const error = await response.json().catch(() => undefined);
  throw new ApiError(response.status, error?.message ?? `HTTP ${response.status} ${response.statusText}`, error?.code);
}

export async function get<Body>(path: string, query: Record<string, string | number | undefined> = {}): Promise<Body> {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return (await request(given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path)).json();
}

export function post(path: string, body: object, headers?: Call["headers"]): Promise<Response> {
  const json = { ...headers, "content-type": "application/json" };
  return request(path, { method: "POST", headers: json, body: JSON.stringify(body) });
}

/** `crypto.randomUUID` is missing on a page served over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
