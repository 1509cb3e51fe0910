import { accessSync, constants, lstatSync, type Stats } from "node:fs";
import { readdir } from "node:fs/promises";
import { join, sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import { systemClock } from "../../core/clock.js";
import { errnoOf, inFolder } from "./disk.js";
import { isEnvFile, isGitEntry } from "./protection.js";
import type { Workspace } from "./workspace.js";

export const MAX_SURVEYED_ENTRIES = 1_000_000;
const ENTRIES_PER_TURN = 1000;
const MAX_REMEMBERED_WORKSPACES = 16;

/** File times are coarse, so a folder that changed this recently may change again and keep its time. */
const SETTLED_MS = 2000;

const GENERATED: ReadonlySet<string> = new Set([".git", "node_modules", "__pycache__"]);
const ENVIRONMENT_MARKS: ReadonlySet<string> = new Set(["pyvenv.cfg", "conda-meta"]);

export interface Survey {
  /** The version of each regular file, by its path. Hidden files and folders that a tool generates are left out. */
  readonly files: ReadonlyMap<string, string>;
  /** The same for links. */
  readonly links: ReadonlyMap<string, string>;
  /** The folders that those lie in, and the empty ones. */
  readonly folders: readonly string[];
  /** The `.git` entries, also in a Python environment, since code can make any folder pass for one. */
  readonly repositories: readonly string[];
  /** The space on disk of all that is not hidden. */
  readonly bytes: number;
  /** The `.env` files at any depth, and the folders that cannot be searched for them. */
  readonly secrets: readonly string[];
  /** False past the limit of entries. */
  readonly complete: boolean;
}

interface Listing {
  readonly version: string | undefined;
  readonly folders: readonly string[];
  readonly files: readonly string[];
  readonly secrets: readonly string[];
  readonly git: string | undefined;
  readonly isEnvironment: boolean;
  /** Of its files, when they were last measured. */
  bytes?: number;
}

/** The last listings of the workspaces in use. With them, a generated folder that has not changed costs one `lstat`. */
const remembered = new Map<string, ReadonlyMap<string, Listing>>();

/** Looks at the whole workspace, following no link. `thorough` also measures files in unchanged generated folders. */
export async function survey({ root, protectedPaths }: Workspace, thorough: boolean = false): Promise<Survey> {
  const hidden = new Set(protectedPaths.filter(({ protection }) => protection === "hidden").map(({ path }) => path));
  const earlier = remembered.get(root);
  const listings = new Map<string, Listing>();
  const files = new Map<string, string>();
  const links = new Map<string, string>();
  const folders: string[] = [];
  const repositories: string[] = [];
  const secrets: string[] = [];
  let [bytes, entries, steps] = [0, 0, 0];
  const queue = [{ folder: root, inGenerated: false, inNamed: false }];
  for (const { folder, inGenerated, inNamed } of queue) {
    if (++steps % ENTRIES_PER_TURN === 0) await setImmediate();
    const stats = statsOf(folder);
    if (!stats?.isDirectory()) continue;
    const known = earlier?.get(folder);
    const listing = known?.version === versionOf(stats) ? known : await list(folder, stats);
    if (!listing) {
      secrets.push(folder);
      continue;
    }
    entries += listing.files.length + listing.folders.length;
    if (entries > MAX_SURVEYED_ENTRIES) break;
    listings.set(folder, listing);
    for (const name of listing.secrets) secrets.push(join(folder, name));
    const isGenerated = inGenerated || (listing.isEnvironment && folder !== root);
    if (!isGenerated) folders.push(folder);
    if (!inNamed && listing.git) repositories.push(join(folder, listing.git));
    for (const name of listing.folders) {
      const path = join(folder, name);
      const isNamed = inNamed || GENERATED.has(name);
      if (!hidden.has(path)) queue.push({ folder: path, inGenerated: isGenerated || isNamed, inNamed: isNamed });
    }
    if (!isGenerated || thorough || listing.bytes === undefined) {
      let size = 0;
      for (const name of listing.files) {
        if (++steps % ENTRIES_PER_TURN === 0) await setImmediate();
        const path = folder + sep + name;
        const file = hidden.has(path) ? undefined : statsOf(path);
        size += (file?.blocks ?? 0) * 512;
        if (!file || isGenerated || isEnvFile(name)) continue;
        if (file.isFile()) files.set(path, versionOf(file));
        else if (file.isSymbolicLink()) links.set(path, versionOf(file));
      }
      listing.bytes = size;
    }
    bytes += listing.bytes + stats.blocks * 512;
  }
  remembered.delete(root);
  remembered.set(root, listings);
  for (const oldest of [...remembered.keys()].slice(0, -MAX_REMEMBERED_WORKSPACES)) remembered.delete(oldest);
  return { files, links, folders, repositories, bytes, secrets, complete: entries <= MAX_SURVEYED_ENTRIES };
}

/** Absent for a folder that is locked. */
async function list(folder: string, stats: Stats): Promise<Listing | undefined> {
  const isSettled = systemClock.now() - stats.ctimeMs > SETTLED_MS;
  const entries = await inFolder(folder, (held) => {
    accessSync(held, constants.X_OK);
    return readdir(held, { withFileTypes: true });
  }).catch((error: unknown) => (errnoOf(error) === "ENOENT" ? [] : undefined));
  if (!entries) return undefined;
  const files = entries.filter((entry) => !entry.isDirectory()).map(({ name }) => name);
  return {
    version: isSettled ? versionOf(stats) : undefined,
    folders: entries.filter((entry) => entry.isDirectory()).map(({ name }) => name),
    files,
    secrets: files.filter(isEnvFile),
    git: entries.find(({ name }) => isGitEntry(name))?.name,
    isEnvironment: entries.some(({ name }) => ENVIRONMENT_MARKS.has(name)),
  };
}

/** Not asynchronous, which would cost several times as much for each file. */
function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

export function versionOf({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino}:${size}:${mtimeMs}:${ctimeMs}`;
}
