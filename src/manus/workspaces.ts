import { createHash } from "node:crypto";
import { realpath, rm } from "node:fs/promises";
import { resolve } from "node:path";
import type { RunInfo } from "../core/identity.js";
import type { SessionKey } from "../core/store.js";
import { UndoHistory } from "../toolkit/editor/undo-history.js";
import { ifMissing } from "../toolkit/workspace/disk.js";
import type { Workspace } from "../toolkit/workspace/workspace.js";

/** A run's workspace, if its folder has been made. */
export type FindWorkspace = (run: RunInfo) => Promise<Workspace | undefined>;

/** The absolute path of a session's own folder, under the current directory. It is made on first use. */
export function defaultWorkspace({ tenant, sessionId }: SessionKey): string {
  return resolve(".tsmanus", "workspaces", folderName(tenant), folderName(sessionId));
}

/** Removes the folder, and the old content of its files that the editor kept. */
export async function eraseWorkspace(folder: string, undoDir: string): Promise<void> {
  const root = await realpath(folder).catch(ifMissing);
  await new UndoHistory(undoDir, root ?? resolve(folder)).erase();
  await rm(folder, { recursive: true, force: true });
}

/** The start of the name is for people. The hash keeps ids apart, also on a disk that ignores case. */
function folderName(id: string): string {
  const readable = id.slice(0, 24).replace(/[^a-zA-Z0-9]+/g, "_");
  // As JSON, because UTF-8 gives every lone surrogate the same bytes.
  const hash = createHash("sha256").update(JSON.stringify(id)).digest("hex").slice(0, 24);
  return `${readable.toLowerCase()}-${hash}`;
}
