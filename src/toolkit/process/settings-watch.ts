import { lstat, readdir, readlink, rename, symlink } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../workspace/disk.js";
import { isWithin } from "../workspace/paths.js";
import { isSettingsFile, protectionOfEntry } from "../workspace/protection.js";
import { nameIn, type Workspace } from "../workspace/workspace.js";

/** Each settings file by its path, with its target if it is a link. */
export type Settings = ReadonlyMap<string, string | undefined>;

export async function findSettings({ root, projects }: Workspace): Promise<Settings> {
  const found = new Map<string, string | undefined>();
  for (const folder of projects.filter((project) => isWithin(root, project))) {
    for (const name of ((await readdir(folder).catch(ifMissing)) ?? []).filter(isSettingsFile)) {
      const path = join(folder, name);
      const target = await readlink(path).catch(() => undefined);
      if (target !== undefined || (await protectionOfEntry(folder, name))) found.set(path, target);
    }
  }
  return found;
}

/**
 * A mount cannot protect a name that does not exist yet, nor a link. So afterwards new settings files are renamed
 * and replaced links are put back, before a later command can load them. Returns a note for each renaming.
 */
export async function restoreSettings(workspace: Workspace, before: Settings): Promise<string[]> {
  const notes: string[] = [];
  for (const [path, target] of await findSettings(workspace)) {
    if (before.has(path) && (before.get(path) === undefined || before.get(path) === target)) continue;
    const aside = await freeName(path);
    await rename(path, aside).catch(ifMissing);
    notes.push(`${nameIn(workspace, path)} is a protected name, so the file is now ${nameIn(workspace, aside)}.`);
  }
  for (const [path, target] of before) {
    if (target !== undefined && !(await lstat(path).catch(ifMissing))) await symlink(target, path);
  }
  return notes;
}

async function freeName(path: string): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const aside = path.replace(/[^/]+$/, (name) => `blocked-${attempt}-${name}`);
    if (!(await lstat(aside).catch(ifMissing))) return aside;
  }
}
