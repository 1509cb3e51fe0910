import { createHash, randomUUID } from "node:crypto";
import { constants, existsSync, type Stats } from "node:fs";
import { lstat, readFile, readlink, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { errnoOf, inFolder, readStart } from "../workspace/disk.js";
import { versionOf } from "../workspace/survey.js";

export const MAX_COPY_BYTES = 32 * 2 ** 20;
const NO_COPY = "stamp:";

/** One state of a file or link. */
export interface Version {
  /** The hash of the content or, where no copy was kept, the file's size and times. */
  readonly id: string;
  readonly mode: number;
}

export function isLink(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFLNK;
}

export function hasCopy({ id }: Version): boolean {
  return !id.startsWith(NO_COPY);
}

export function isSame(a: Version | undefined, b: Version | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

/**
 * A file's content or a link's target, unless it is larger than `maxBytes`. Nothing where there is neither.
 * Throws if the way to it leads through a link.
 */
export async function readEntry(path: string, maxBytes: number): Promise<{ stats: Stats; bytes?: Buffer } | undefined> {
  try {
    const stats = await lstat(path);
    if (!stats.isFile() && !stats.isSymbolicLink()) return undefined;
    if (stats.size > maxBytes) return { stats };
    if (stats.isFile()) return await readStart({ path, name: basename(path) }, maxBytes);
    return {
      stats,
      bytes: await inFolder(dirname(path), (folder) => readlink(join(folder, basename(path)), "buffer")),
    };
  } catch (error) {
    if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export function versionIn({ stats, bytes }: { stats: Stats; bytes?: Buffer }): Version {
  return { id: bytes ? digest(bytes) : NO_COPY + versionOf(stats), mode: stats.mode };
}

function digest(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** The content of versions, each in a file that is named by its hash. */
export class Copies {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Says whether the content was new. */
  async keep({ id }: Version, bytes: Buffer): Promise<boolean> {
    if (existsSync(join(this.folder, id))) return false;
    const draft = join(this.folder, randomUUID());
    await writeFile(draft, bytes, { mode: 0o600 });
    await rename(draft, join(this.folder, id));
    return true;
  }

  /** Nothing where there is no copy, or a loss of power has damaged it. */
  async read(version: Version): Promise<Buffer | undefined> {
    const bytes = hasCopy(version) ? await readFile(join(this.folder, version.id)).catch(() => undefined) : undefined;
    return bytes && digest(bytes) === version.id ? bytes : undefined;
  }
}
