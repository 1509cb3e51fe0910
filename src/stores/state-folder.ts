import { chmodSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve, sep } from "node:path";

/** Where the journal, the workspaces and the editor's history are kept by default. */
export const STATE_FOLDER = ".tsmanus";

/**
 * Makes a folder and its parents. Every part that may be the first to write into the state folder calls this, since
 * that folder holds conversations and users' files: it is closed to other accounts, and git is told to ignore it.
 */
export function makeFolder(folder: string, mode?: number): void {
  const steps = resolve(folder).split(sep);
  const depth = steps.indexOf(STATE_FOLDER);
  if (depth >= 0) makeStateFolder(steps.slice(0, depth + 1).join(sep));
  mkdirSync(folder, { recursive: true, mode });
}

function makeStateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  try {
    const { mode } = statSync(folder);
    if (mode & 0o077) chmodSync(folder, mode & 0o7700);
  } catch {
    // Only its owner may change it, and some disks have no modes.
  }
  try {
    // With the slash, a search tool that starts in a workspace does not apply the rule to the files there.
    writeFileSync(join(folder, ".gitignore"), "/*\n", { flag: "wx" });
  } catch {
    // It is there already, or the disk is read-only.
  }
}
