import { realpath, rm } from "node:fs/promises";
import { resolve } from "node:path";
import type { RunInfo } from "../core/identity.js";
import { UndoHistory } from "../toolkit/editor/undo-history.js";
import { ifMissing } from "../toolkit/workspace/disk.js";
import type { Workspace } from "../toolkit/workspace/workspace.js";

export { defaultWorkspace } from "../stores/session-folders.js";

/** A run's workspace, if its folder has been made. */
export type FindWorkspace = (run: RunInfo) => Promise<Workspace | undefined>;

/** Removes the folder, and the old content of its files that the editor kept. */
export async function eraseWorkspace(folder: string, undoDir: string): Promise<void> {
  const root = await realpath(folder).catch(ifMissing);
  await new UndoHistory(undoDir, root ?? resolve(folder)).erase();
  await rm(folder, { recursive: true, force: true });
}
