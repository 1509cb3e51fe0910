import { createHash } from "node:crypto";
import { type FileHandle, mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { checkUnchanged, type Reply, type RequestOptions, request } from "./hub.js";
import type { DownloadProgress } from "./options.js";
import { DamagedError, makeFile, WRONG_HASH, writeAt } from "./partial-file.js";

export interface TransferOptions extends RequestOptions {
  readonly onProgress: (progress: DownloadProgress) => void;
}

interface DownloadOptions extends TransferOptions {
  /** Throws if the whole file is not what was wanted. It is then thrown away. */
  readonly check: (path: string) => Promise<void>;
}

/** Fetches `url` into `path`, and goes on from where an earlier call stopped. */
export async function download(url: URL, path: string, options: DownloadOptions): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const first = await request(url, 0, options);
  try {
    await makeFile(path, {
      version: `${first.total} ${first.tag}`,
      check: options.check,
      async fill(file: FileHandle): Promise<void> {
        await fill(file, url, first, options);
        if (first.sha256 && first.sha256 !== (await sha256Of(file, options.signal))) throw new DamagedError(WRONG_HASH);
      },
    });
  } finally {
    first.body.destroy();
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
    checkUnchanged(first, reply);
    let downloaded = reply.start;
    options.onProgress({ downloaded, total: reply.total });
    for await (const chunk of reply.body as AsyncIterable<Buffer>) {
      await writeAt(file, chunk, downloaded);
      downloaded += chunk.length;
      options.onProgress({ downloaded, total: reply.total });
    }
  } finally {
    reply.body.destroy();
  }
}

async function sha256Of(file: FileHandle, signal: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of file.createReadStream({ start: 0, autoClose: false, highWaterMark: 1 << 20 })) {
    signal.throwIfAborted();
    hash.update(chunk);
  }
  return hash.digest("hex");
}
