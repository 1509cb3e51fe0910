import { lstat, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { findRepository } from "../../git/repository.js";
import { readStart } from "../../workspace/disk.js";
import { isWithin } from "../../workspace/paths.js";
import { readConfig, valuesOf } from "./config.js";

const MAX_POINTER_BYTES = 4096;

export interface Repository {
  /** The top of its working tree: the workspace, or a folder around it. */
  readonly top: string;
  /** The folder with this working tree's HEAD and index, with links followed. */
  readonly own: string;
  /** The folder with the objects, refs and config. It differs from `own` in a linked worktree. */
  readonly common: string;
  /** Where git looks for `own` when it starts in the workspace. */
  readonly sought: string;
}

/**
 * The workspace's repository, as the sandbox may show it. Code may have written the workspace's `.git`, so one that
 * points outside counts only if its target points back.
 */
export async function repositoryToShow(root: string): Promise<Repository | undefined> {
  const { top, gitDir } = (await findRepository(root)) ?? {};
  if (!top || (top !== root && (await lstat(join(root, ".git")).catch(() => undefined)))) return undefined;
  return gitDir === join(top, ".git") ? { top, own: gitDir, common: gitDir, sought: gitDir } : pointedTo(root, top);
}

async function pointedTo(root: string, top: string): Promise<Repository | undefined> {
  const entry = join(top, ".git");
  const named = resolve(top, /^gitdir: (.+)/.exec(await textOf(entry))?.[1] ?? ".git");
  const own = await realpath(named).catch(() => entry);
  if (own === entry) return undefined;
  if (isWithin(root, own)) return { top, own, common: own, sought: own };
  const sought = top === root ? named : entry;
  if (isWithin(root, sought)) return undefined;
  const leadsTo = async (path: string | undefined, target: string): Promise<boolean> =>
    !!path && (await realpath(resolve(own, path)).catch(() => undefined)) === target;
  if (basename(dirname(own)) === "worktrees" && (await leadsTo(dirname(await textOf(join(own, "gitdir"))), top))) {
    return { top, own, common: dirname(dirname(own)), sought };
  }
  // A submodule.
  const [worktree] = valuesOf(await readConfig(root, join(own, "config")), /^core\.worktree$/);
  return (await leadsTo(worktree, top)) ? { top, own, common: own, sought } : undefined;
}

function textOf(path: string): Promise<string> {
  return readStart({ path, name: path }, MAX_POINTER_BYTES).then(
    ({ bytes }) => bytes.toString().trim(),
    () => "",
  );
}
