import { lstat, mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../../workspace/disk.js";
import type { Mount } from "../mounts.js";
import { readConfig, withoutCredentials } from "./config.js";
import { copyIndex, tracksWorkspace } from "./index-copy.js";
import type { Repository } from "./repository.js";

/** Where the sandbox has the part of a repository that its worktrees share. */
const COMMON = "/run/tsmanus/git";
const MAX_REMEMBERED = 256;

/**
 * All that is shown. Git replaces a file whenever it writes it, which would take a mount away, so files are copied into
 * a folder that stays. The folders are mounted into it.
 */
const PARTS = {
  own: { files: ["HEAD", "ORIG_HEAD", "MERGE_HEAD", "config.worktree", "index"], folders: ["logs", "reftable"] },
  common: {
    files: ["HEAD", "packed-refs", "shallow", "config"],
    folders: ["objects", "refs", "logs", "info", "reftable"],
  },
} as const;

/** By each copy, the version of the file that it was made from. */
const copied = new Map<string, string>();
/** By each workspace, the version of the index that was asked whether it tracks it. */
const tracked = new Map<string, { readonly version: string; readonly answer: Promise<boolean> }>();

/** Whether a repository outside the workspace is the workspace's own, so that code may read its history. */
export async function belongsTo(root: string, repository: Repository): Promise<boolean> {
  if (repository.top === root) return true;
  const version = await versionOf(join(repository.own, "index"));
  const known = tracked.get(root);
  if (known?.version === version) return known.answer;
  const answer = tracksWorkspace(root, repository).catch(() => false);
  remember(tracked, root, { version, answer });
  return answer;
}

/** Brings the copies in the folder `copies` up to date, and gives the mounts that make a repository of them. */
export async function mirror(root: string, repository: Repository, copies: string): Promise<Mount[]> {
  const mounts: Mount[] = [];
  for (const [part, path] of [
    ["own", repository.sought],
    ["common", COMMON],
  ] as const) {
    const [from, to] = [repository[part], join(copies, part)];
    await mkdir(to, { recursive: true });
    mounts.push({ kind: "replaced", path, source: to });
    for (const name of PARTS[part].files) await refresh(root, repository, join(from, name), to, name);
    for (const name of PARTS[part].folders) {
      if (!(await lstat(join(from, name)).catch(() => undefined))?.isDirectory()) continue;
      await mkdir(join(to, name), { recursive: true });
      mounts.push({ kind: "replaced", path: join(path, name), source: join(from, name) });
    }
  }
  const pointer = join(copies, "own", "commondir");
  if (!(await versionOf(pointer))) await writeAtomically(pointer, Buffer.from(`${COMMON}\n`));
  return mounts;
}

async function refresh(root: string, repository: Repository, source: string, to: string, name: string): Promise<void> {
  const target = join(to, name);
  const version = await versionOf(source);
  if (!version) return rm(target, { force: true });
  if (copied.get(target) === version && (await versionOf(target))) return;
  if (name === "index") await copyIndex(root, repository, target);
  else if (name.startsWith("config")) await writeAtomically(target, withoutCredentials(await readConfig(root, source)));
  else await writeAtomically(target, await readFile(source));
  remember(copied, target, version);
}

/** Empty for anything but a regular file. */
async function versionOf(path: string): Promise<string> {
  const stats = await lstat(path).catch(() => undefined);
  return stats?.isFile() ? `${stats.ino}:${stats.size}:${stats.ctimeMs}` : "";
}

function remember<Value>(map: Map<string, Value>, key: string, value: Value): void {
  if (map.size >= MAX_REMEMBERED) map.clear();
  map.set(key, value);
}
