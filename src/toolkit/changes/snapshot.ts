import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Project } from "../git/project.js";
import { survey } from "../workspace/survey.js";
import { nameIn } from "../workspace/workspace.js";
import type { ChangeLog, Edit } from "./log.js";
import { isSame, MAX_COPY_BYTES, readEntry, type Version, versionIn } from "./versions.js";

/** What one session may add to the copies. */
const MAX_SESSION_BYTES = 2 ** 30;
/** How much one look at the workspace copies, of all files and of those that git ignores. */
const MAX_COPIED_FILES = 50_000;
const MAX_IGNORED = { files: 2000, bytes: 64 * 2 ** 20 };
/** So few files are copied sooner than git is asked about them. */
const FEW_FILES = 20;
const READS_AT_ONCE = 8;

interface Seen extends Version {
  readonly stamp: string;
}

/** The workspace's files at one time. Names are relative to it. */
export interface Snapshot {
  readonly files: ReadonlyMap<string, Seen>;
  readonly folders: readonly string[];
  /** What the session has copied so far. */
  readonly bytes: number;
}

const EMPTY: Snapshot = { files: new Map(), folders: [], bytes: 0 };

export async function loadSnapshot({ folder }: ChangeLog): Promise<Snapshot> {
  try {
    const stored = JSON.parse(await readFile(join(folder, "snapshot.json"), "utf8"));
    return { ...stored, files: new Map(stored.files) };
  } catch {
    return EMPTY;
  }
}

/** Copies each file that has changed since `earlier`, and stores the result. */
export async function takeSnapshot(log: ChangeLog, earlier: Snapshot): Promise<Snapshot> {
  const { workspace, copies } = log;
  const found = await survey(workspace);
  if (!found.complete) throw new Error("The workspace has too many files.");
  const files = new Map<string, Seen>();
  const unread: { path: string; name: string; stamp: string }[] = [];
  for (const [path, stamp] of [...found.files, ...found.links]) {
    const name = nameIn(workspace, path);
    const known = earlier.files.get(name);
    if (known?.stamp === stamp) files.set(name, known);
    else unread.push({ path, name, stamp });
  }
  const folders = found.folders.map((path) => nameIn(workspace, path));
  const isUnchanged = unread.length === 0 && files.size === earlier.files.size;
  if (isUnchanged && folders.join("\0") === earlier.folders.join("\0") && earlier !== EMPTY) return earlier;

  const project = unread.length > FEW_FILES ? await Project.of(workspace).catch(() => undefined) : undefined;
  const listed = await project?.files().then(
    (names) => new Set(names),
    () => undefined,
  );
  const isIgnored = ({ name }: { name: string }): boolean => listed !== undefined && !listed.has(name);
  let { bytes } = earlier;
  async function read(some: typeof unread, room: { files: number; bytes: number }): Promise<void> {
    const queue = some.values();
    async function work(): Promise<void> {
      for (const { path, name, stamp } of queue) {
        const maxBytes = room.files-- > 0 ? Math.min(MAX_COPY_BYTES, room.bytes, MAX_SESSION_BYTES - bytes) : -1;
        // One that cannot be read is still known by its size and times.
        const entry = await readEntry(path, maxBytes).catch(() => readEntry(path, -1).catch(() => undefined));
        if (!entry) continue;
        const version = versionIn(entry);
        room.bytes -= entry.bytes?.length ?? 0;
        if (entry.bytes && (await copies.keep(version, entry.bytes))) bytes += entry.bytes.length;
        files.set(name, { ...version, stamp });
      }
    }
    await Promise.all(Array.from({ length: READS_AT_ONCE }, work));
  }
  await read(
    unread.filter((file) => !isIgnored(file)),
    { files: MAX_COPIED_FILES, bytes: MAX_SESSION_BYTES },
  );
  await read(unread.filter(isIgnored), { ...MAX_IGNORED });

  const draft = join(log.folder, `snapshot.${process.pid}`);
  await writeFile(draft, JSON.stringify({ files: [...files], folders, bytes }));
  await rename(draft, join(log.folder, "snapshot.json"));
  return { files, folders, bytes };
}

export function changesBetween(before: Snapshot, after: Snapshot): { edits: Edit[]; madeFolders: string[] } {
  if (before === after) return { edits: [], madeFolders: [] };
  const bare = (seen: Seen | undefined): Version | undefined => seen && { id: seen.id, mode: seen.mode };
  const edits = [...new Set([...before.files.keys(), ...after.files.keys()])]
    .filter((name) => !isSame(before.files.get(name), after.files.get(name)))
    .map((name) => ({ name, before: bare(before.files.get(name)), after: bare(after.files.get(name)) }));
  const known = new Set(before.folders);
  return { edits, madeFolders: after.folders.filter((name) => !known.has(name)) };
}
