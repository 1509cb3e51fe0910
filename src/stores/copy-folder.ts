import { existsSync } from "node:fs";
import { cp, lstat } from "node:fs/promises";
import type { SessionKey } from "../core/store.js";
import { defaultWorkspace } from "./session-folders.js";

/** Copies a session's own folder, if it has one. A link stays a link, and pipes and sockets are left out. */
export async function copySessionFolder(from: SessionKey, to: SessionKey): Promise<void> {
  if (!existsSync(defaultWorkspace(from))) return;
  const filter = (path: string): Promise<boolean> => lstat(path).then((stats) => !stats.isFIFO() && !stats.isSocket());
  const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter };
  await cp(defaultWorkspace(from), defaultWorkspace(to), options);
}
