import { randomUUID } from "node:crypto";
import { copyFile, mkdir, rename, rm, stat, utimes } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import type { Repository } from "./repository.js";
import { runGit } from "./run-git.js";

/** A file that only keeps its folder in git. */
const PLACEHOLDER = /^\.(?:gitkeep|keep|gitignore)$/;

/** An index's entries, each as git's tag, a space and the path, in Latin-1. */
async function entriesOf(root: string, { own }: Repository, index: string): Promise<string[]> {
  const args = ["--git-dir", own, "--work-tree", "/", "ls-files", "-z", "-t"];
  return (await runGit({ root, args, env: { GIT_INDEX_FILE: index } })).split("\0").slice(0, -1);
}

function prefixOf(root: string, { top }: Repository): string {
  return top === root ? "" : Buffer.from(`${relative(top, root)}/`).toString("latin1");
}

/** Whether the workspace is a part of the project. A folder of data that merely lies in a checkout is not. */
export async function tracksWorkspace(root: string, repository: Repository): Promise<boolean> {
  const prefix = prefixOf(root, repository);
  const entries = await entriesOf(root, repository, join(repository.own, "index"));
  return entries.some((entry) => entry.startsWith(prefix, 2) && !PLACEHOLDER.test(basename(entry)));
}

/**
 * Copies the index to `target`. The files outside the workspace are absent from the sandbox, so the copy tells git not
 * to look for them. Otherwise it would list them all as deleted.
 */
export async function copyIndex(root: string, repository: Repository, target: string): Promise<void> {
  const source = join(repository.own, "index");
  const folder = join(dirname(target), `draft-${randomUUID()}`);
  const draft = join(folder, "index");
  await mkdir(folder);
  try {
    const { mtime } = await stat(source);
    await copyFile(source, draft);
    const prefix = prefixOf(root, repository);
    const entries = prefix ? await entriesOf(root, repository, draft) : [];
    const outside = entries.filter((entry) => entry.startsWith("H ") && !entry.startsWith(prefix, 2));
    await runGit({
      root,
      // With no files to look at, git runs no filter.
      args: [
        ...["--git-dir", repository.own, "--work-tree", folder, "-C", folder, "-c", "core.splitIndex=false"],
        ...["update-index", "--no-split-index", "--skip-worktree", "-z", "--stdin"],
      ],
      input: outside.map((entry) => `${entry.slice(2)}\0`).join(""),
      env: { GIT_INDEX_FILE: draft },
    });
    // Git reads a file again only if it is no older than the index.
    await utimes(draft, mtime, mtime);
    await rename(draft, target);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
