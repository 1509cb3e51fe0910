import { get as httpGet, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { dial } from "../http/dial.js";
import { isInNoProxy } from "../http/no-proxy.js";

const CONNECT_MS = 15_000;
/** A mirror may fetch a large file itself before it sends the first byte. */
const ANSWER_MS = 300_000;
const STALL_MS = 60_000;
const MAX_REDIRECTS = 5;

export interface RequestOptions {
  readonly signal: AbortSignal;
  readonly connectMs?: number;
  readonly answerMs?: number;
  readonly stallMs?: number;
}

/** What tells one version of a remote file from another. */
export interface FileVersion {
  /** The size of the whole file, or 0. */
  readonly total: number;
  readonly sha256: string | undefined;
  /** The hash, the ETag or the date, where the server gives one. */
  readonly tag: string | undefined;
}

export interface Reply extends FileVersion {
  readonly body: IncomingMessage;
  /** Where the body starts in the file. It is 0 if the server ignores ranges. */
  readonly start: number;
}

export class StatusError extends Error {
  readonly status: number;

  constructor(status: number) {
    super(`it answered ${status}`);
    this.status = status;
  }
}

/** Some mirrors send no tag with a part of a file. */
export function checkUnchanged(first: FileVersion, later: FileVersion): void {
  if (first.total !== later.total || (first.tag && later.tag && first.tag !== later.tag)) {
    throw new Error("the file changed on the server meanwhile");
  }
}

/** Asks for a file from the byte `from` to its end. The caller reads or destroys the body. */
export async function request(url: URL, from: number, options: RequestOptions): Promise<Reply> {
  let sha256: string | undefined;
  for (let hop = 0, next = url; hop <= MAX_REDIRECTS; hop++) {
    const body = await get(next, from, options);
    const { headers, statusCode: status = 0 } = body;
    // The hub gives the file's hash with its redirect to storage.
    sha256 ??= /\b[0-9a-f]{64}\b/.exec(String(headers["x-linked-etag"]))?.[0];
    if (status === 200 || status === 206) {
      const range = /^bytes (\d+)-\d+\/(\d+)$/.exec(headers["content-range"] ?? "");
      const start = Number(range?.[1] ?? 0);
      const total = Number(range?.[2] ?? headers["content-length"] ?? 0);
      const tag = sha256 ?? headers.etag ?? headers["last-modified"];
      if (start <= from && (range || status === 200)) return { body, start, total, sha256, tag };
    }
    body.destroy();
    if (status < 300 || status > 399 || !headers.location) throw new StatusError(status);
    next = new URL(headers.location, next);
  }
  throw new Error(`it redirected more than ${MAX_REDIRECTS} times`);
}

function get(url: URL, from: number, options: RequestOptions): Promise<IncomingMessage> {
  const { signal, connectMs = CONNECT_MS, answerMs = ANSWER_MS, stallMs = STALL_MS } = options;
  const proxy = isInNoProxy(url) ? "" : getProxyForUrl(url.href);
  return new Promise((resolve, reject) => {
    const headers = { host: url.host, "user-agent": "tsmanus", ...(from > 0 && { range: `bytes=${from}-` }) };
    const failed = new AbortController();
    const ended = AbortSignal.any([signal, failed.signal]);
    const fail = (error: NodeJS.ErrnoException): void => {
      clearTimeout(timer);
      // First, since the abort makes the request report a hang-up.
      reject(new Error(error.message || error.code, { cause: error }));
      failed.abort();
    };
    const failAfter = (ms: number, what: string): NodeJS.Timeout =>
      setTimeout(() => fail(new Error(`no ${what} in ${ms / 1000} s`)), ms);
    let timer = failAfter(connectMs, "connection");
    // The socket already speaks TLS where the URL asks for it.
    const ask = (socket: Socket): void => {
      clearTimeout(timer);
      timer = failAfter(answerMs, "answer");
      const sent = httpGet(url, { protocol: "http:", headers, signal: ended, createConnection: () => socket });
      sent.on("error", fail).on("response", (body: IncomingMessage) => {
        clearTimeout(timer);
        sent.setTimeout(stallMs, () => body.destroy(new Error(`nothing arrived for ${stallMs / 1000} s`)));
        resolve(body);
      });
    };
    dial(url, proxy ? new URL(proxy) : undefined, ended)
      .then(ask)
      .catch(fail);
  });
}
