import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { followLinks, isWithin, type ResolvedPath } from "../workspace/paths.js";
import { Git } from "./git.js";
import type { Repository } from "./repository.js";

const INCLUDE = /^include(if\..*)?\.path$/s;

/**
 * The paths in a workspace from which the user's git takes its history, its config or its hooks. A project may keep
 * the last two among its own files. They need not exist.
 */
export async function gitControls(repository: Repository, workspace: string): Promise<ResolvedPath[]> {
  const { top, gitDir, commonDir } = repository;
  // Without a git that can read the config, nothing on this machine acts on it.
  const { settings = [] } = (await Git.open(repository, workspace).catch(() => undefined)) ?? {};
  const from = (folder: string, path: string): string => resolve(folder, path.replace(/^~(?=\/)/, homedir));
  const hookFolders = [join(commonDir, "hooks")];
  const paths = [join(top, ".git"), gitDir, commonDir];
  for (const { key, value, file } of settings) {
    if (file) paths.push(file);
    if (file && INCLUDE.test(key)) paths.push(from(dirname(file), value));
    if (key === "core.fsmonitor" && value.includes("/")) paths.push(from(top, value));
    if (key !== "core.hookspath") continue;
    const folder = from(top, value);
    // Husky's hooks in `.husky/_` run the files of the same names in `.husky`.
    hookFolders.push(folder, ...(basename(folder) === "_" ? [dirname(folder)] : []));
  }
  for (const folder of hookFolders) {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    paths.push(folder, ...entries.flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : [])));
  }
  const routes = await Promise.all([...new Set(paths)].map((path) => followLinks(path).catch(() => [])));
  const isInside = (path: string): boolean => path !== workspace && isWithin(workspace, path);
  return routes.flat().filter(({ real, links }) => isInside(real) || links.some(({ path }) => isInside(path)));
}
