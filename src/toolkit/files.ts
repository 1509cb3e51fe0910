import { createHash } from "node:crypto";
import { type BigIntStats, constants, createReadStream } from "node:fs";
import { access, chmod, copyFile, lstat, realpath, stat } from "node:fs/promises";
import { basename, join, parse } from "node:path";
import { systemClock } from "../core/clock.js";
import { hasCode, messageOf, TSManusError } from "../core/errors.js";
import { errnoOf } from "./workspace/disk.js";
import { isWithin } from "./workspace/paths.js";
import { protectionOf, protectionOfEntry } from "./workspace/protection.js";
import { walk } from "./workspace/walk.js";
import { locate, nameIn, openWorkspace, type Workspace } from "./workspace/workspace.js";

const MAX_WATCHED_ENTRIES = 20_000;

export interface FileOptions {
  /** The paths that the agent was told to hide. */
  readonly protect?: readonly string[];
}

export interface WorkspaceSnapshot extends FileOptions {
  readonly stamps: ReadonlyMap<string, string>;
  readonly takenAt: number;
  /** False where the workspace has more entries than are watched, so that a change deep in it may be missed. */
  readonly complete: boolean;
}

/**
 * Gives each file's name in the workspace, in order. A file that is already inside stays where it is. A name that
 * holds other content, or is protected, is left alone, and the copy gets another: `data-2.csv`.
 */
export async function copyIntoWorkspace(
  folder: string,
  paths: readonly string[],
  options: FileOptions = {},
): Promise<string[]> {
  for (const path of paths) await checkSource(path);
  const workspace = await openWorkspace(folder, options.protect);
  const names: string[] = [];
  for (const path of paths) {
    try {
      const source = await realpath(path);
      const inside = isWithin(workspace.root, source);
      names.push(inside ? (await locate(workspace, source, "read")).name : await copyIn(workspace, path));
    } catch (cause) {
      if (hasCode(cause, "invalid_input")) throw cause;
      throw new TSManusError("invalid_input", `Cannot copy ${path} into ${folder}: ${messageOf(cause)}`, { cause });
    }
  }
  return names;
}

export async function checkSource(path: string): Promise<void> {
  let problem: string;
  try {
    const stats = await stat(path);
    await access(path, constants.R_OK);
    if (stats.isFile()) return;
    problem = stats.isDirectory()
      ? "it is a folder. Name its files, or make it the workspace."
      : "it is no regular file.";
  } catch (error) {
    problem = errnoOf(error) === "ENOENT" ? "there is no such file." : messageOf(error);
  }
  throw new TSManusError("invalid_input", `Cannot use ${path}: ${problem}`);
}

async function copyIn(workspace: Workspace, source: string): Promise<string> {
  const reserved = await protectionOfEntry(workspace.root, basename(source));
  const { name, ext } = parse(`${reserved ? "copy-of-" : ""}${basename(source)}`);
  for (let attempt = 1; ; attempt++) {
    const candidate = attempt === 1 ? name + ext : `${name}-${attempt}${ext}`;
    const target = join(workspace.root, candidate);
    if (protectionOf(workspace.protectedPaths, target)) {
      if (protectionOf(workspace.protectedPaths, workspace.root)) throw new Error("the workspace is protected");
      continue;
    }
    try {
      // An exclusive copy fails on any entry of that name, a dangling link included.
      await copyFile(source, target, constants.COPYFILE_EXCL);
      await chmod(target, ((await stat(source)).mode & 0o777) | 0o600);
      return candidate;
    } catch (error) {
      if (errnoOf(error) !== "EEXIST") throw error;
      if (await isCopyOf(source, target)) return candidate;
    }
  }
}

export async function isCopyOf(source: string, target: string): Promise<boolean> {
  const [original, found] = await Promise.all([stat(source), lstat(target)]);
  return found.isFile() && found.size === original.size && (await digest(source)) === (await digest(target));
}

async function digest(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

/** Notes the size and times of the files nearest the top, without reading them. It makes no folder. */
export async function snapshotWorkspace(folder: string, options: FileOptions = {}): Promise<WorkspaceSnapshot> {
  const takenAt = systemClock.now();
  const { files, complete } = await survey(folder, options);
  const stamps = new Map([...files].map(([name, stats]) => [name, stampOf(stats)]));
  return { protect: options.protect, stamps, takenAt, complete };
}

/** The sorted names of the regular files that were made or changed since the snapshot. */
export async function changedFiles(folder: string, snapshot: WorkspaceSnapshot): Promise<string[]> {
  const { files } = await survey(folder, snapshot);
  const changed = [...files].filter(([name, stats]) => {
    const before = snapshot.stamps.get(name);
    if (before !== undefined) return before !== stampOf(stats);
    return snapshot.complete || stats.ctimeMs >= snapshot.takenAt;
  });
  return changed.map(([name]) => name).sort();
}

async function survey(
  folder: string,
  { protect }: FileOptions,
): Promise<{ files: Map<string, BigIntStats>; complete: boolean }> {
  const files = new Map<string, BigIntStats>();
  if (!(await stat(folder).catch(() => undefined))) return { files, complete: true };
  const workspace = await openWorkspace(folder, protect);
  const { entries, complete } = await walk(workspace, workspace.root, { depth: 64, entries: MAX_WATCHED_ENTRIES });
  await Promise.all(
    entries.map(async ({ path }) => {
      const stats = await lstat(path, { bigint: true }).catch(() => undefined);
      if (stats?.isFile()) files.set(nameIn(workspace, path), stats);
    }),
  );
  return { files, complete };
}

export function stampOf(stats: BigIntStats): string {
  return `${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}`;
}
