import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { SessionKey } from "../core/store.js";
import { sha256 } from "../core/text.js";
import { STATE_FOLDER } from "./state-folder.js";

/** Beside a folder that got files before its session's first run. The file holds the hash of the user's name. */
export const OWNER_MARK = ".owner";

/** The absolute path of a session's own folder, under the current directory. It is made on first use. */
export function defaultWorkspace({ tenant, sessionId }: SessionKey): string {
  return join(tenantFolder(tenant), folderName(sessionId));
}

/** The server puts uploads there whatever the agent is, so it goes with every session. */
export function eraseSessionFolder(session: SessionKey): Promise<void> {
  return eraseFolder(defaultWorkspace(session));
}

/** Erases the folders of a tenant's sessions, or one user's, that have uploads and no run. */
export async function eraseUploads(
  { tenant, user }: { readonly tenant: string; readonly user?: string },
  sessionsWithRuns: () => Promise<readonly SessionKey[]>,
): Promise<void> {
  const parent = tenantFolder(tenant);
  const folders: string[] = [];
  for (const name of existsSync(parent) ? await readdir(parent) : []) {
    if (!name.endsWith(OWNER_MARK)) continue;
    const owner = await readFile(join(parent, name), "utf8").catch(unlessMissing);
    if (user === undefined || owner === sha256(user)) folders.push(join(parent, name.slice(0, -OWNER_MARK.length)));
  }
  const inUse = new Set(folders.length > 0 ? (await sessionsWithRuns()).map(defaultWorkspace) : []);
  for (const folder of folders) if (!inUse.has(folder)) await eraseFolder(folder);
}

/** It is renamed first, so that the files go all at once, and none that are written afterwards go with them. */
async function eraseFolder(folder: string): Promise<void> {
  const doomed = `${folder}.erased`;
  const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });
  await remove(doomed);
  await rename(folder, doomed).then(() => remove(doomed), unlessMissing);
  await remove(folder + OWNER_MARK);
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

function tenantFolder(tenant: string): string {
  return resolve(STATE_FOLDER, "workspaces", folderName(tenant));
}

/** The start of the name is for people. The hash keeps ids apart, also on a disk that ignores case. */
function folderName(id: string): string {
  const readable = id.slice(0, 24).replace(/[^a-zA-Z0-9]+/g, "_");
  // As JSON, because UTF-8 gives every lone surrogate the same bytes.
  const hash = createHash("sha256").update(JSON.stringify(id)).digest("hex").slice(0, 24);
  return `${readable.toLowerCase()}-${hash}`;
}
