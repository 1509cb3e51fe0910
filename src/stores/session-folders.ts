import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { SessionKey } from "../core/store.js";
import { sha256 } from "../core/text.js";
import { STATE_FOLDER } from "./state-folder.js";

/** Beside a folder that got files before its session's first run. The file holds the hash of the user's name. */
export const OWNER_MARK = ".owner";
/** Beside a folder, and so out of its agent's reach: the versions of its files that earlier runs had. */
export const VERSIONS = ".versions";

/** An id that can be its own folder's name: on any disk, and unlike every hashed name. */
const PLAIN_ID = /^(?!(con|prn|aux|nul|com\d|lpt\d)$|.*-[\da-f]{24}$)[a-z\d][a-z\d_-]{0,39}$/;

/** The absolute path of a session's own folder, under the current directory. It is made on first use. */
export function defaultWorkspace(session: SessionKey): string {
  const [plain, hashed] = sessionFolders(session);
  return existsSync(hashed) || existsSync(hashed + OWNER_MARK) ? hashed : plain;
}

/** The server puts uploads there whatever the agent is, so it goes with every session. */
export async function eraseSessionFolder(session: SessionKey): Promise<void> {
  for (const folder of sessionFolders(session)) await eraseFolder(folder);
}

/** Erases the folders of a tenant's sessions, or one user's, that have uploads and no run. */
export async function eraseUploads(
  { tenant, user }: { readonly tenant: string; readonly user?: string },
  sessionsWithRuns: () => Promise<readonly SessionKey[]>,
): Promise<void> {
  const folders: string[] = [];
  for (const parent of new Set(sessionFolders({ tenant, sessionId: "" }).map((folder) => dirname(folder)))) {
    for (const name of existsSync(parent) ? await readdir(parent) : []) {
      if (!name.endsWith(OWNER_MARK)) continue;
      const owner = await readFile(join(parent, name), "utf8").catch(unlessMissing);
      if (user === undefined || owner === sha256(user)) folders.push(join(parent, name.slice(0, -OWNER_MARK.length)));
    }
  }
  const inUse = new Set(folders.length > 0 ? (await sessionsWithRuns()).flatMap(sessionFolders) : []);
  for (const folder of folders) if (!inUse.has(folder)) await eraseFolder(folder);
}

/** It is renamed first, so that the files go all at once, and none that are written afterwards go with them. */
async function eraseFolder(folder: string): Promise<void> {
  const doomed = `${folder}.erased`;
  const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });
  for (const each of [folder, folder + VERSIONS]) {
    await remove(doomed);
    await rename(each, doomed).then(() => remove(doomed), unlessMissing);
  }
  await remove(folder + OWNER_MARK);
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

/** Where a session's folder is made, and where earlier releases made it. */
function sessionFolders({ tenant, sessionId }: SessionKey): [string, string] {
  const under = (nameOf: (id: string) => string): string =>
    resolve(STATE_FOLDER, "workspaces", nameOf(tenant), nameOf(sessionId));
  return [under((id) => (PLAIN_ID.test(id) ? id : hashedName(id))), under(hashedName)];
}

/** The start of the name is for people. The hash keeps ids apart, also on a disk that ignores case. */
function hashedName(id: string): string {
  const readable = id.slice(0, 24).replace(/[^a-zA-Z0-9]+/g, "_");
  // As JSON, because UTF-8 gives every lone surrogate the same bytes.
  const hash = createHash("sha256").update(JSON.stringify(id)).digest("hex").slice(0, 24);
  return `${readable.toLowerCase()}-${hash}`;
}
