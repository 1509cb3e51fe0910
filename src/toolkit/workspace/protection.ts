import { readdir, realpath, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { openedFiles } from "../../stores/sqlite/opened.js";
import { STATE_FOLDER } from "../../stores/state-folder.js";
import { followLinks, isWithin } from "./paths.js";

/** `hidden` can be neither read nor written. */
export type Protection = "hidden" | "read-only";

export interface ProtectedPath {
  /** With links followed. */
  readonly path: string;
  readonly protection: Protection;
}

export { STATE_FOLDER };

const ENV_FILE = /^\.env(\.(?!(example|sample|template)$).+)?$/i;
const CONFIG_FILE = /^tsmanus\.config\./i;
const SQLITE_SUFFIXES: readonly string[] = ["", "-wal", "-shm", "-journal"];

/** The name of a file with keys. Such a file is hidden at any depth. */
export function isEnvFile(name: string): boolean {
  return ENV_FILE.test(name);
}

/** A repository's folder, or the file that leads to it. At any depth, code can only read it, and the host's tools cannot. */
export function isGitEntry(name: string): boolean {
  return name.toLowerCase() === ".git";
}

/** A repository's own folder under any name, as in a bare clone. */
export async function isGitFolder(folder: string): Promise<boolean> {
  for (const name of ["HEAD", "objects", "refs"])
    if (!(await stat(join(folder, name)).catch(() => undefined))) return false;
  return true;
}

/** A file from which a later command would take its keys or its code. */
export function isSettingsFile(name: string): boolean {
  return ENV_FILE.test(name) || CONFIG_FILE.test(name);
}

/** The protection of an entry of a project folder, whether or not it exists yet. Some disks ignore case. */
export async function protectionOfEntry(folder: string, name: string): Promise<Protection | undefined> {
  if (name.toLowerCase() === STATE_FOLDER) return "hidden";
  if (isGitEntry(name) || CONFIG_FILE.test(name)) return "read-only";
  if (!ENV_FILE.test(name)) return undefined;
  // A folder named .env is a virtual environment.
  const stats = await stat(join(folder, name)).catch(() => undefined);
  return stats?.isDirectory() ? undefined : "hidden";
}

/** What is protected in the project folders now, and the host's own paths with the files that SQLite keeps beside them. */
export async function findProtected(projects: readonly string[], own: readonly string[]): Promise<ProtectedPath[]> {
  const found: ProtectedPath[] = [];
  const add = async (path: string, protection: Protection): Promise<void> => {
    const route = await followLinks(path).catch(() => undefined);
    if (route) found.push({ path: route.real, protection });
  };
  for (const folder of projects) {
    for (const name of await readdir(folder).catch(() => [])) {
      if (!name.startsWith(".") && !CONFIG_FILE.test(name)) continue;
      const protection = await protectionOfEntry(folder, name);
      if (protection) await add(join(folder, name), protection);
    }
  }
  const roots = await Promise.all(projects.map((folder) => realpath(folder).catch(() => folder)));
  const stores = openedFiles().filter((file) => roots.some((root) => isWithin(root, file)));
  for (const path of [...own, ...stores.filter((file) => !protectionOf(found, file))]) {
    const { real } = await followLinks(resolve(path));
    for (const suffix of SQLITE_SUFFIXES) await add(real + suffix, "hidden");
  }
  return found;
}

export function protectionOf(paths: readonly ProtectedPath[], path: string): Protection | undefined {
  const covering = paths.filter((entry) => isWithin(entry.path.toLowerCase(), path.toLowerCase()));
  return covering.some((entry) => entry.protection === "hidden") ? "hidden" : covering[0]?.protection;
}

/** A venv or a conda environment. Its code runs on the host whenever its interpreter starts. */
export async function isPythonEnvironment(folder: string): Promise<boolean> {
  const marks = ["pyvenv.cfg", "conda-meta"].map((name) => stat(join(folder, name)).catch(() => undefined));
  return (await Promise.all(marks)).some(Boolean);
}
