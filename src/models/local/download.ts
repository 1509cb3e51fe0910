import { createHash } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { type FileHandle, mkdir, open, readdir, rename, rm } from "node:fs/promises";
import { get as httpGet, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { basename, dirname, join } from "node:path";
import { getProxyForUrl } from "proxy-from-env";
import { dial } from "../http/dial.js";
import type { DownloadProgress } from "./options.js";

const ANSWER_MS = 15_000;
const STALL_MS = 60_000;
const MAX_REDIRECTS = 5;

export interface DownloadOptions {
  readonly signal: AbortSignal;
  readonly onProgress: (progress: DownloadProgress) => void;
  /** Throws if the whole file is not what was wanted. It is then thrown away. */
  readonly check: (path: string) => Promise<void>;
  readonly answerMs?: number;
  readonly stallMs?: number;
}

interface Reply {
  readonly body: IncomingMessage;
  /** Where the body starts in the file. */
  readonly start: number;
  /** The size of the whole file, or 0. */
  readonly total: number;
  readonly sha256: string | undefined;
  /** Changes when the file does. */
  readonly version: string;
}

/**
 * Fetches `url` into `path`, which appears only when whole. Until then the bytes go to a partial file named after
 * the remote version, each at its own offset. So a later call resumes, and two at once write the same thing.
 */
export async function download(url: URL, path: string, options: DownloadOptions): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const first = await request(url, 0, options);
  const partial = `${path}.${first.version}.part`;
  let file: FileHandle | undefined;
  let intact: boolean;
  try {
    file = await open(partial, constants.O_RDWR | constants.O_CREAT);
    await fill(file, url, first, options);
    await file.sync();
    intact = !first.sha256 || first.sha256 === (await sha256Of(file, options.signal));
  } finally {
    first.body.destroy();
    await file?.close();
  }
  try {
    if (!intact) throw new Error("the file arrived damaged (its SHA-256 is wrong)");
    await options.check(partial);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    // Another process may have finished first, and renamed the partial file.
    if (!existsSync(path)) throw error;
  }
  await removePartials(path);
}

/** Those of versions that the server no longer has. */
async function removePartials(path: string): Promise<void> {
  for (const name of await readdir(dirname(path))) {
    if (name.startsWith(`${basename(path)}.`) && name.endsWith(".part")) {
      await rm(join(dirname(path), name), { force: true });
    }
  }
}

/** Takes up a broken connection again for as long as each attempt gets further than the last. */
async function fill(file: FileHandle, url: URL, first: Reply, options: DownloadOptions): Promise<void> {
  let size = (await file.stat()).size;
  if (size > 0) first.body.destroy();
  while (first.total === 0 || size < first.total) {
    const reply = first.body.destroyed && size > 0 ? await request(url, size, options) : first;
    const failure = await copy(reply, first, file, options).catch((error: Error) => error);
    if (!failure && first.total === 0) return;
    const before = size;
    size = (await file.stat()).size;
    if (size <= before || options.signal.aborted) throw failure ?? new Error("the server stopped before the end");
  }
}

async function copy(reply: Reply, first: Reply, file: FileHandle, options: DownloadOptions): Promise<void> {
  try {
    if (reply.version !== first.version) throw new Error("the file changed on the server meanwhile");
    let downloaded = reply.start;
    options.onProgress({ downloaded, total: reply.total });
    for await (const chunk of reply.body as AsyncIterable<Buffer>) {
      const { bytesWritten } = await file.write(chunk, 0, chunk.length, downloaded);
      if (bytesWritten < chunk.length) throw new Error("the disk is full");
      downloaded += bytesWritten;
      options.onProgress({ downloaded, total: reply.total });
    }
  } finally {
    reply.body.destroy();
  }
}

async function request(url: URL, from: number, options: DownloadOptions): Promise<Reply> {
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
      const identity = `${total} ${sha256 ?? headers.etag ?? headers["last-modified"]}`;
      const version = createHash("sha256").update(identity).digest("hex").slice(0, 12);
      if (start <= from && (range || status === 200)) return { body, start, total, sha256, version };
    }
    body.destroy();
    if (status < 300 || status > 399 || !headers.location) throw new Error(`it answered ${status}`);
    next = new URL(headers.location, next);
  }
  throw new Error(`it redirected more than ${MAX_REDIRECTS} times`);
}

function get(url: URL, from: number, options: DownloadOptions): Promise<IncomingMessage> {
  const { signal, answerMs = ANSWER_MS, stallMs = STALL_MS } = options;
  const proxy = getProxyForUrl(url.href);
  return new Promise((resolve, reject) => {
    const headers = { host: url.host, "user-agent": "tsmanus", ...(from > 0 && { range: `bytes=${from}-` }) };
    const failed = new AbortController();
    const ended = AbortSignal.any([signal, failed.signal]);
    const fail = (error: NodeJS.ErrnoException): void => {
      clearTimeout(timer);
      failed.abort();
      reject(new Error(error.message || error.code, { cause: error }));
    };
    const timer = setTimeout(() => fail(new Error(`no answer in ${answerMs / 1000} s`)), answerMs);
    // The socket already speaks TLS where the URL asks for it.
    const ask = (socket: Socket): void => {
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

async function sha256Of(file: FileHandle, signal: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of file.createReadStream({ start: 0, autoClose: false, highWaterMark: 1 << 20 })) {
    signal.throwIfAborted();
    hash.update(chunk);
  }
  return hash.digest("hex");
}
