import { randomUUID } from "node:crypto";
import { constants, existsSync, type Stats } from "node:fs";
import { type FileHandle, lstat, mkdir, open, readlink, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { TSManusError } from "../../core/errors.js";
import type { Location } from "./workspace.js";

type Content = Uint8Array | AsyncIterable<Uint8Array>;
type Ownership = Pick<Stats, "uid" | "gid" | "mode">;

export interface FileStart {
  readonly bytes: Buffer;
  readonly stats: Stats;
}

export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.syscall ? (error as NodeJS.ErrnoException).code : undefined;
}

/** For `catch`: a missing file is `undefined`, and any other error stays one. */
export function ifMissing(error: unknown): undefined {
  if (errnoOf(error) === "ENOENT") return undefined;
  throw error;
}

/**
 * Gives `use` a path to a folder that has no link on its way. Code that runs in the workspace meanwhile could swap
 * a checked folder for a link that leads out. On Linux the path names the open folder, which no swap can redirect.
 */
export async function inFolder<Result>(folder: string, use: (folder: string) => Promise<Result>): Promise<Result> {
  if (!existsSync("/proc/self/fd")) return use(folder);
  const handle = await open(folder, constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    const held = `/proc/self/fd/${handle.fd}`;
    // A disk that ignores case may spell the folder otherwise.
    if ((await readlink(held)).toLowerCase() !== folder.toLowerCase()) {
      throw new TSManusError("invalid_input", "A folder on this path was moved just now. Try again.");
    }
    return await use(held);
  } finally {
    await handle.close();
  }
}

/** Reads up to `limit` bytes of a regular file. */
export function readStart(file: Location, limit: number): Promise<FileStart> {
  return inFolder(dirname(file.path), async (folder) => {
    const path = join(folder, basename(file.path));
    checkRegular(file, await lstat(path));
    // Without O_NONBLOCK, opening a FIFO that was put there since would wait for ever.
    const handle = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = await handle.stat();
      checkRegular(file, stats);
      const buffer = Buffer.alloc(Math.min(stats.size, limit));
      let length = 0;
      while (length < buffer.length) {
        const { bytesRead } = await handle.read(buffer, length, buffer.length - length, length);
        if (bytesRead === 0) break;
        length += bytesRead;
      }
      return { bytes: buffer.subarray(0, length), stats };
    } finally {
      await handle.close();
    }
  });
}

export function checkRegular({ name }: Location, stats: Stats): void {
  if (stats.isFile()) return;
  const kind = stats.isDirectory() ? "a folder" : "a pipe, socket or device";
  throw new TSManusError("invalid_input", `${name} is ${kind}. Give the path of a regular file.`);
}

/** A reader, or a crash, finds the old content or the new and nothing between. `like` gives the mode and owner. */
export async function writeAtomically(path: string, bytes: Content, like?: Ownership): Promise<void> {
  await makeFolders(dirname(path));
  await inFolder(dirname(path), async (folder) => {
    const draft = join(folder, `.tsmanus-${randomUUID()}.tmp`);
    const handle = await open(draft, "wx", like ? 0o600 : 0o666);
    try {
      await fill(handle, bytes, like).finally(() => handle.close());
      await rename(draft, join(folder, basename(path)));
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
  });
}

export function removeFile(path: string): Promise<void> {
  return inFolder(dirname(path), (folder) => rm(join(folder, basename(path))));
}

async function fill(handle: FileHandle, bytes: Content, like: Ownership | undefined): Promise<void> {
  await writeFile(handle, bytes);
  if (like) {
    // Only root may give a file away.
    await handle.chown(like.uid, like.gid).catch(() => undefined);
    await handle.chmod(like.mode & 0o7777);
  }
  await handle.sync();
}

/** Makes a folder and its parents, through no link. */
export async function makeFolders(path: string): Promise<void> {
  if (await lstat(path).catch(ifMissing)) return;
  await makeFolders(dirname(path));
  await inFolder(dirname(path), (parent) => mkdir(join(parent, basename(path)), { recursive: true }));
}
