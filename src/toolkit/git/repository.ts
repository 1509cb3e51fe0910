import { lstat, readdir, readFile, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { STATE_FOLDER } from "../../stores/state-folder.js";
import { isWithin } from "../workspace/paths.js";

const MAX_POINTER_BYTES = 8192;
/** What a commit writes to. A link there would have git write wherever it leads. */
const WRITTEN: readonly string[] = ["HEAD", "index", "packed-refs", "objects", "refs", "logs", "reftable"];

/** All paths are absolute, with links followed. */
export interface Repository {
  /** The top of the working tree. */
  readonly top: string;
  readonly gitDir: string;
  /** Holds the objects, the config and the hooks. It differs from `gitDir` in a linked worktree. */
  readonly commonDir: string;
}

/**
 * The repository that a folder lies in, found without running git. A session's own workspace belongs to none of the
 * repositories around the state folder. The search ends below the home folder, whose repository holds the user's settings.
 */
export async function findRepository(folder: string): Promise<Repository | undefined> {
  const home = await realpath(homedir()).catch(() => homedir());
  for (let top = folder; basename(top) !== STATE_FOLDER; top = dirname(top)) {
    const repository = await repositoryAt(top);
    if (repository || top === dirname(top) || isWithin(dirname(top), home)) return repository;
  }
  return undefined;
}

export async function repositoryAt(top: string): Promise<Repository | undefined> {
  const entry = join(top, ".git");
  const stats = await stat(entry).catch(() => undefined);
  const gitDir = stats && (stats.isDirectory() ? await realpath(entry) : await pointerIn(entry, "gitdir: "));
  if (!gitDir || !(await lstat(join(gitDir, "HEAD")).catch(() => undefined))) return undefined;
  return { top, gitDir, commonDir: (await pointerIn(join(gitDir, "commondir"))) ?? gitDir };
}

/** Where a file leads that holds one path. */
async function pointerIn(file: string, prefix: string = ""): Promise<string | undefined> {
  try {
    const stats = await stat(file);
    const text = stats.isFile() && stats.size <= MAX_POINTER_BYTES ? await readFile(file, "utf8") : undefined;
    if (!text?.startsWith(prefix)) return undefined;
    return await realpath(resolve(dirname(file), text.slice(prefix.length).trimEnd()));
  } catch {
    return undefined;
  }
}

/**
 * Whether the git folder is this working tree's own. Whoever can write a `.git` can point it at any repository, but
 * cannot make that one point back. `workTree` is the repository's `core.worktree`, by which a submodule does so.
 */
export async function ownsGitDir({ top, gitDir, commonDir }: Repository, workTree?: string): Promise<boolean> {
  const entry = join(top, ".git");
  if (gitDir === commonDir) return gitDir === entry || (workTree !== undefined && resolve(gitDir, workTree) === top);
  return dirname(gitDir) === join(commonDir, "worktrees") && (await pointerIn(join(gitDir, "gitdir"))) === entry;
}

/** Whether a link lies where a commit writes. */
export async function hasLinks(gitDir: string): Promise<boolean> {
  const found = await readdir(gitDir, { withFileTypes: true });
  const queue = found.filter(({ name }) => WRITTEN.includes(name)).map((entry) => ({ folder: gitDir, entry }));
  for (const { folder, entry } of queue) {
    if (entry.isSymbolicLink()) return true;
    // An object's file is never opened for writing.
    if (!entry.isDirectory() || folder === join(gitDir, "objects")) continue;
    const path = join(folder, entry.name);
    for (const inner of await readdir(path, { withFileTypes: true })) queue.push({ folder: path, entry: inner });
  }
  return false;
}
